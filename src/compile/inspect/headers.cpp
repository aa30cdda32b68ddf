#include "compile/inspect/headers.h"

#include <llvm/Support/MathExtras.h>

namespace restep::inspect {
namespace {

/// Sets of processors.
enum Family : unsigned {
  gfx6to8 = 1,
  gfx9 = 2,
  cdna2 = 4, ///< gfx90a and its successors, with one file for both kinds of vector register.
  gfx10 = 8,
  gfx11 = 16,
  gfx120 = 32,
  gfx125 = 64,
  from12 = gfx120 | gfx125,
  from10 = gfx10 | gfx11 | from12,
  from9 = gfx9 | cdna2 | from10,
  all = gfx6to8 | from9,
  before12 = all & ~from12,
};

Family familyOf(StringRef processor) {
  std::optional<occupancy::Gpu> gpu = occupancy::findGpu(processor);
  // A processor that we do not know is a new one.
  if (!gpu || processor.starts_with("gfx125") || processor == "gfx12-5-generic")
    return gfx125;
  switch (gpu->generation) {
  case 12: return gfx120;
  case 11: return gfx11;
  case 10: return gfx10;
  case 9: return gpu->addressableVgprs > 256 ? cdna2 : gfx9;
  default: return gfx6to8;
  }
}

struct Bits {
  const char *name;
  unsigned byte, bit, width; ///< `bit` counts from the start of `byte`.
  unsigned families = all;
  bool isSigned = false;
};

constexpr Bits shared[] = {
    {"compute_pgm_rsrc1", 48, 0, 32},
    {"granulated_workitem_vgpr_count", 48, 0, 6},
    {"granulated_wavefront_sgpr_count", 48, 6, 4},
    {"priority", 48, 10, 2},
    {"float_mode", 48, 12, 8},
    {"priv", 48, 20, 1},
    {"enable_dx10_clamp", 48, 21, 1, before12},
    {"enable_wg_rr_en", 48, 21, 1, from12},
    {"debug_mode", 48, 22, 1},
    {"enable_ieee_mode", 48, 23, 1, before12},
    {"disable_perf", 48, 23, 1, from12},
    {"bulky", 48, 24, 1},
    {"cdbg_user", 48, 25, 1},
    {"fp16_overflow", 48, 26, 1, from9},
    {"flat_scratch_is_nv", 48, 27, 1, gfx125},
    {"enable_wgp_mode", 48, 29, 1, from10},
    {"enable_mem_ordered", 48, 30, 1, from10},
    {"enable_fwd_progress", 48, 31, 1, from10},
    {"compute_pgm_rsrc2", 52, 0, 32},
    {"enable_sgpr_private_segment_wave_byte_offset", 52, 0, 1},
    {"user_sgpr_count", 52, 1, 5, all & ~gfx125},
    {"user_sgpr_count", 52, 1, 6, gfx125},
    {"enable_trap_handler", 52, 6, 1, before12},
    {"enable_dynamic_vgpr", 52, 6, 1, gfx120},
    {"enable_sgpr_workgroup_id_x", 52, 7, 1},
    {"enable_sgpr_workgroup_id_y", 52, 8, 1},
    {"enable_sgpr_workgroup_id_z", 52, 9, 1},
    {"enable_sgpr_workgroup_info", 52, 10, 1},
    {"enable_vgpr_workitem_id", 52, 11, 2},
    {"enable_exception_msb", 52, 13, 2},
    {"granulated_lds_size", 52, 15, 9},
    {"enable_exception", 52, 24, 7},
    {"enable_sgpr_private_segment_buffer", 56, 0, 1},
    {"enable_sgpr_dispatch_ptr", 56, 1, 1},
    {"enable_sgpr_queue_ptr", 56, 2, 1},
    {"enable_sgpr_kernarg_segment_ptr", 56, 3, 1},
    {"enable_sgpr_dispatch_id", 56, 4, 1},
    {"enable_sgpr_flat_scratch_init", 56, 5, 1},
    {"enable_sgpr_private_segment_size", 56, 6, 1},
    {"enable_wavefront_size32", 56, 10, 1, from10},
};

constexpr Bits descriptorOnly[] = {
    {"group_segment_fixed_size", 0, 0, 32},
    {"private_segment_fixed_size", 4, 0, 32},
    {"kernarg_size", 8, 0, 32},
    {"kernel_code_entry_byte_offset", 16, 0, 64, all, true},
    {"compute_pgm_rsrc3", 44, 0, 32},
    {"accum_offset", 44, 0, 6, cdna2},
    {"shared_vgpr_count", 44, 0, 4, gfx10 | gfx11},
    {"inst_pref_size", 44, 4, 6, gfx11},
    {"inst_pref_size", 44, 4, 8, from12},
    {"trap_on_start", 44, 10, 1, gfx11},
    {"trap_on_end", 44, 11, 1, gfx11},
    {"glg_en", 44, 13, 1, from12},
    {"named_barrier_count", 44, 14, 3, gfx125},
    {"tg_split", 44, 16, 1, cdna2},
    {"enable_dynamic_vgpr", 44, 17, 1, gfx125},
    {"tcp_split", 44, 18, 3, gfx125},
    {"enable_didt_throttle", 44, 21, 1, gfx125},
    {"image_op", 44, 31, 1, gfx11 | from12},
    {"uses_dynamic_stack", 56, 11, 1},
    {"kernarg_preload_length", 58, 0, 7},
    {"kernarg_preload_offset", 58, 7, 9},
};

constexpr Bits kernelCodeOnly[] = {
    {"amd_code_version_major", 0, 0, 32},
    {"amd_code_version_minor", 4, 0, 32},
    {"amd_machine_kind", 8, 0, 16},
    {"amd_machine_version_major", 10, 0, 16},
    {"amd_machine_version_minor", 12, 0, 16},
    {"amd_machine_version_stepping", 14, 0, 16},
    {"kernel_code_entry_byte_offset", 16, 0, 64, all, true},
    {"kernel_code_prefetch_byte_offset", 24, 0, 64, all, true},
    {"kernel_code_prefetch_byte_size", 32, 0, 64},
    {"enable_sgpr_grid_workgroup_count_x", 56, 7, 1},
    {"enable_sgpr_grid_workgroup_count_y", 56, 8, 1},
    {"enable_sgpr_grid_workgroup_count_z", 56, 9, 1},
    {"enable_ordered_append_gds", 56, 16, 1},
    {"private_element_size", 56, 17, 2},
    {"is_ptr64", 56, 19, 1},
    {"is_dynamic_callstack", 56, 20, 1},
    {"is_debug_enabled", 56, 21, 1},
    {"is_xnack_enabled", 56, 22, 1},
    {"workitem_private_segment_byte_size", 60, 0, 32},
    {"workgroup_group_segment_byte_size", 64, 0, 32},
    {"gds_segment_byte_size", 68, 0, 32},
    {"kernarg_segment_byte_size", 72, 0, 64},
    {"workgroup_fbarrier_count", 80, 0, 32},
    {"wavefront_sgpr_count", 84, 0, 16},
    {"workitem_vgpr_count", 86, 0, 16},
    {"reserved_vgpr_first", 88, 0, 16},
    {"reserved_vgpr_count", 90, 0, 16},
    {"reserved_sgpr_first", 92, 0, 16},
    {"reserved_sgpr_count", 94, 0, 16},
    {"debug_wavefront_private_segment_offset_sgpr", 96, 0, 16},
    {"debug_private_segment_buffer_sgpr", 98, 0, 16},
    {"kernarg_segment_alignment", 100, 0, 8},
    {"group_segment_alignment", 101, 0, 8},
    {"private_segment_alignment", 102, 0, 8},
    {"wavefront_size", 103, 0, 8},
    {"call_convention", 104, 0, 32, all, true},
    {"runtime_loader_kernel_symbol", 120, 0, 64},
};

const auto &layoutOf(Header::Format format) {
  auto merged = [](ArrayRef<Bits> own) {
    std::vector<Bits> layout;
    auto position = [](const Bits &bits) { return 8 * bits.byte + bits.bit; };
    std::ranges::merge(shared, own, std::back_inserter(layout), {}, position, position);
    return layout;
  };
  static const std::vector<Bits> descriptor = merged(descriptorOnly),
                                 kernelCode = merged(kernelCodeOnly);
  return format == Header::Format::descriptor ? descriptor : kernelCode;
}

Field read(const Header &header, const Bits &bits) {
  uint64_t word = 0;
  std::memcpy(&word, &header.bytes[bits.byte], llvm::divideCeil(bits.bit + bits.width, 8));
  word = word >> bits.bit & llvm::maskTrailingOnes<uint64_t>(bits.width);
  return {bits.name, bits.isSigned ? llvm::SignExtend64(word, bits.width) : word, bits.isSigned};
}

} // namespace

StringRef Header::formatName() const {
  return format == Format::descriptor ? "amdhsa_kernel" : "amd_kernel_code_t";
}

std::vector<Field> Header::fields() const {
  Family family = familyOf(processor);
  std::vector<Field> result;
  for (const Bits &bits : layoutOf(format))
    if (bits.families & family)
      result.push_back(read(*this, bits));
  return result;
}

uint64_t Header::operator[](StringRef name) const {
  for (const Bits &bits : layoutOf(format))
    if (name == bits.name && (bits.families & familyOf(processor)))
      return read(*this, bits).value;
  return 0;
}

} // namespace restep::inspect
