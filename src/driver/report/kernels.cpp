#include "driver/report/kernels.h"

#include "driver/report/json.h"
#include "driver/report/table.h"
#include "support/text.h"

#include <llvm/ADT/StringMap.h>

namespace restep::report {
namespace {

using inspect::KernelSummary;
using inspect::ObjectSummary;

constexpr Table::Align right = Table::Align::right;

std::string nameOf(const KernelSummary &kernel) { return shortened(displayName(kernel.name), 80); }

/// A dynamic stack needs more than the fixed size.
std::string scratchOf(const KernelSummary &kernel) {
  return number(kernel.scratchBytes) + (kernel.dynamicStack ? "+" : "");
}

std::string wavesOf(const KernelSummary &kernel) {
  return kernel.gpu ? number(kernel.occupancy()->waves) : "?";
}

void printHeader(llvm::raw_ostream &out, const KernelSummary &kernel) {
  out << "\n" << displayName(kernel.name) << ": " << kernel.header.formatName() << "\n";
  for (auto [name, value, isSigned] : kernel.header.fields()) {
    out << "  " << name << " = ";
    if (name.starts_with("compute_pgm_rsrc"))
      out << llvm::formatv("{0:x8}\n", value);
    else
      (isSigned ? out << static_cast<int64_t>(value) : out << value) << "\n";
  }
}

void printObject(llvm::raw_ostream &out, const ObjectSummary &object, bool headers) {
  Table table({{"KERNEL"},
               {"CODE", right},
               {"VGPRS", right},
               {"SGPRS", right},
               {"LDS", right},
               {"SCRATCH", right},
               {"GROUP", right},
               {"WAVES", right},
               {"LIMITED BY"}});
  for (const KernelSummary &kernel : object.kernels)
    table.addRow({nameOf(kernel), number(kernel.codeBytes), number(kernel.vgprs),
                  number(kernel.sgprs), number(kernel.usage.ldsBytes), scratchOf(kernel),
                  kernel.usage.workgroupSize ? number(kernel.usage.workgroupSize) : "?",
                  wavesOf(kernel),
                  std::string(kernel.gpu ? occupancy::nameOf(kernel.occupancy()->limit) : "")});
  if (!table.empty())
    table.print(out, 2);
  for (const KernelSummary &kernel : object.kernels)
    for (const std::string &disagreement : kernel.disagreements)
      out << "  mismatch: " << nameOf(kernel) << ": " << disagreement << "\n";
  if (headers)
    for (const KernelSummary &kernel : object.kernels)
      printHeader(out, kernel);
}

void writeKernel(Json &json, const KernelSummary &kernel, bool headers) {
  using Value = llvm::json::Value;
  std::optional<occupancy::Occupancy> occupancy = kernel.occupancy();
  unsigned groupSize = kernel.usage.workgroupSize;
  json.attribute("name", jsonText(kernel.name));
  json.attribute("code_bytes", kernel.codeBytes);
  json.attribute("vgprs", kernel.vgprs);
  json.attribute("allocated_vgprs", kernel.usage.vgprs);
  json.attribute("sgprs", kernel.sgprs);
  json.attribute("lds_bytes", kernel.usage.ldsBytes);
  json.attribute("scratch_bytes", kernel.scratchBytes);
  json.attribute("dynamic_stack", kernel.dynamicStack);
  json.attribute("wave_size", kernel.waveSize);
  json.attribute("max_workgroup_size", groupSize ? Value(groupSize) : nullptr);
  json.attribute("waves", occupancy ? Value(occupancy->waves) : nullptr);
  json.attribute("limited_by",
                 occupancy ? Value(StringRef(occupancy::nameOf(occupancy->limit))) : nullptr);
  json.attribute("mismatches", kernel.disagreements);
  json.attribute("header_format", kernel.header.formatName());
  if (!headers)
    return;
  json.attributeObject("header", [&] {
    for (auto [name, value, isSigned] : kernel.header.fields())
      json.attribute(name, isSigned ? Value(static_cast<int64_t>(value)) : Value(value));
  });
}

} // namespace

void printKernels(llvm::raw_ostream &out, StringRef path, ArrayRef<ObjectSummary> objects,
                  bool headers) {
  if (objects.empty())
    out << printable(path) << ": no AMDGPU code objects\n";
  for (const ObjectSummary &object : objects) {
    out << (&object == objects.begin() ? "" : "\n") << printable(path)
        << (object.location.empty() ? "" : ": " + printable(object.location)) << ": "
        << object.processor << ", " << counted(object.kernels.size(), "kernel") << "\n";
    printObject(out, object, headers);
  }
}

void writeKernelsJson(llvm::raw_ostream &out, StringRef path, ArrayRef<ObjectSummary> objects,
                      bool headers) {
  writeJsonDocument(out, "inspect", [&](Json &json) {
    json.attribute("path", jsonText(path));
    json.attributeArray("objects", [&] {
      for (const ObjectSummary &object : objects) {
        json.object([&] {
          json.attribute("location", jsonText(object.location));
          json.attribute("processor", object.processor);
          json.attributeArray("kernels", [&] {
            for (const KernelSummary &kernel : object.kernels)
              json.object([&] { writeKernel(json, kernel, headers); });
          });
        });
      }
    });
  });
}

void printBesideStock(llvm::raw_ostream &out, const ObjectSummary &ours,
                      const ObjectSummary &stock) {
  llvm::StringMap<const KernelSummary *> byName;
  for (const KernelSummary &kernel : stock.kernels)
    byName[kernel.name] = &kernel;
  auto figures = [](const KernelSummary *kernel) {
    if (!kernel)
      return std::vector<std::string>(5, "-");
    return std::vector{scratchOf(*kernel), number(kernel->usage.ldsBytes), number(kernel->vgprs),
                       number(kernel->sgprs), wavesOf(*kernel)};
  };

  if (ours.kernels.empty()) {
    out << "no kernels to compare; only the amdhsa and mesa3d triples give them headers\n";
    return;
  }
  out << "stock LLVM -> restep\n";
  Table table({{"KERNEL"},
               {"SCRATCH", right},
               {"LDS", right},
               {"VGPRS", right},
               {"SGPRS", right},
               {"WAVES", right}});
  for (const KernelSummary &kernel : ours.kernels) {
    std::vector<std::string> row{nameOf(kernel)};
    for (auto [before, after] : llvm::zip(figures(byName.lookup(kernel.name)), figures(&kernel)))
      row.push_back((before + " -> ").append(after));
    table.addRow(std::move(row));
  }
  table.print(out, 2);
}

} // namespace restep::report
