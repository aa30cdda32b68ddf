#include "support/error.h"

#include "support/text.h"

namespace restep {
namespace {

class FailureError : public llvm::ErrorInfo<FailureError> {
public:
  explicit FailureError(Failure failure) : failure(std::move(failure)) {}
  void log(llvm::raw_ostream &out) const override { out << failure.message(); }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

  static inline char ID = 0;
  Failure failure;
};

} // namespace

Status worse(Status first, Status second) {
  for (Status status : {Status::badInput, Status::refused, Status::finding})
    if (first == status || second == status)
      return status;
  return Status::ok;
}

std::string Failure::message() const {
  std::string text;
  auto add = [&](const std::string &part) { text += part.empty() ? "" : part + ": "; };
  add(context);
  if (place) {
    add(llvm::formatv("{0}+{1:x}", place->function, place->offset));
    add(place->instruction);
    add(place->rule.empty() ? "" : "rule " + place->rule);
  }
  return text + cause;
}

std::string Failure::forPeople() const {
  Failure shown = *this;
  shown.cause = withDisplayNames(cause);
  if (place)
    shown.place->function = displayName(place->function);
  return shown.message();
}

Error makeError(Failure failure) { return llvm::make_error<FailureError>(std::move(failure)); }

Failure takeFailure(Error error) {
  Failure result;
  llvm::handleAllErrors(
      std::move(error), [&](FailureError &ours) { result = std::move(ours.failure); },
      [&](const llvm::ErrorInfoBase &other) { result.cause = other.message(); });
  return result;
}

Error within(llvm::StringRef context, Error error) {
  if (!error)
    return Error::success();
  Failure failure = takeFailure(std::move(error));
  failure.context = context.str() + (failure.context.empty() ? "" : ": " + failure.context);
  return makeError(std::move(failure));
}

Error atPlace(Place place, Error error) {
  if (!error)
    return Error::success();
  Failure failure = takeFailure(std::move(error));
  if (!failure.place)
    failure.place = std::move(place);
  return makeError(std::move(failure));
}

} // namespace restep
