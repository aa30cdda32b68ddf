#include "driver/files/collector.h"

namespace restep::driver {

void addFailure(FileOutcome &file, Error error) {
  addPlacedFailure(file,
                   file.path.empty() ? std::move(error) : within(file.path, std::move(error)));
}

void addPlacedFailure(FileOutcome &file, Error error) {
  if (error)
    file.failures.push_back(takeFailure(std::move(error)));
}

void addInventory(FileOutcome &file, const Input &input, Expected<containers::Inventory> inventory,
                  bool foundGfx1250) {
  if (!inventory)
    return addFailure(file, inventory.takeError());
  file.unexamined = std::move(inventory->unexamined);
  if (input.inTree || foundGfx1250)
    return;
  if (input.bytes.empty()) {
    addFailure(file, badInput("the file is empty"));
  } else if (!inventory->recognised) {
    addFailure(file, badInput("not an ELF file, offload bundle or archive of GPU code"));
  } else if (!file.unexamined.empty()) {
    const containers::Unexamined &first = file.unexamined.front();
    Error error = refuse("not examined: {0}", first.reason);
    addFailure(file, first.location.empty() ? std::move(error)
                                            : within(first.location, std::move(error)));
  }
}

} // namespace restep::driver
