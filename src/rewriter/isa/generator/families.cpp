#include "rewriter/isa/generator/families.h"

namespace restep::isa::generator {

std::vector<FamilyLayout> familyLayouts() {
  using enum FieldKind;
  using enum Role;
  const Field sdst{16, sgpr}, ssrc0{0, scalarSource}, ssrc1{8, scalarSource};
  const Field vdst{17, vgpr, dst}, vsrc0{0, source, src0}, vsrc1{9, vgpr, src1};
  const std::vector<Field> vop3 = {
      {0, vgpr, dst}, {8, sgpr}, {32, source, src0}, {41, source, src1}, {50, source, src2}};
  const std::vector<Field> flat = {{32, vgpr, dst}, {64, vgpr, src0}, {55, vgpr, src1}, {0, sgpr}};
  const std::vector<Words> zero = {{}}, vgprSource = {{0x100}, {}};

  // In `fields`, the order is that of OpInfo::fields.
  return {
      {Family::sopp, 0x17f, 0x17f, 16, 7, 1, {}, {}, zero},
      {Family::sopc, 0x17e, 0x17e, 16, 7, 1, {ssrc0, ssrc1}, {0, 8}, zero},
      {Family::sop1, 0x17d, 0x17d, 8, 8, 1, {sdst, ssrc0}, {0}, zero},
      {Family::sopk, 0x160, 0x17f, 23, 5, 1, {sdst}, {}, zero},
      {Family::sop2, 0x100, 0x17f, 23, 7, 1, {sdst, ssrc0, ssrc1}, {0, 8}, zero},
      {Family::vop1, 0x0fc, 0x0ff, 9, 8, 1, {vdst, vsrc0}, {0}, vgprSource},
      {Family::vopc, 0x0f8, 0x0fb, 17, 8, 1, {vsrc0, vsrc1}, {0}, vgprSource},
      {Family::vop2, 0x000, 0x0ff, 25, 6, 1, {vdst, vsrc0, vsrc1}, {0}, vgprSource},
      {Family::vop3,
       0x1a8,
       0x1af,
       16,
       10,
       2,
       vop3,
       {32, 41, 50},
       {{}, {0, 0x100}, {0, 0x20100}, {0, 0x4020100}, {0x7e}}},
      {Family::vop3p,
       0x198,
       0x199,
       16,
       8,
       2,
       vop3,
       {32, 41, 50},
       {{0x4000, 0x18000000},
        {0, 0x1c020100},
        {0x4000, 0x1c020100},
        {0, 0x4020100},
        {0, 0x4000000},
        {}}},
      {Family::vopd,
       0x190,
       0x197,
       17,
       9,
       2,
       {{56, vgpr, dst}, {49, dualDestY, dst}, vsrc0, vsrc1, {32, source, src0}, {41, vgpr, src1}},
       {0, 32},
       zero},
      {Family::vopd3,
       0x19e,
       0x19f,
       12,
       12,
       3,
       {{64, vgpr, dst},
        {88, vgpr, dst},
        vsrc0,
        {48, vgpr, src1},
        {56, vgpr, src2},
        {32, source, src0},
        {72, vgpr, src1},
        {80, vgpr, src2}},
       {0, 32},
       zero},
      {Family::ds,
       0x1b0,
       0x1b7,
       18,
       8,
       2,
       {{56, vgpr, dst}, {32, vgpr, src0}, {40, vgpr, src1}, {48, vgpr, src2}},
       {},
       zero},
      {Family::smem, 0x1e8, 0x1ef, 13, 6, 2, {{6, sgpr}, {0, sgprPair}, {57, sgpr}}, {}, zero},
      // These seeds turn on every optional operand: a returned value, an address, a base.
      {Family::flat, 0x1d8, 0x1d9, 14, 8, 3, flat, {}, {{0, 0x100000}, {}, {0x7c}}},
      {Family::scratch, 0x1da, 0x1db, 14, 8, 3, flat, {}, {{0, 0x20000}, {}}},
      {Family::global, 0x1dc, 0x1dd, 14, 8, 3, flat, {}, {{0, 0x100000}, {}, {0x7c}}},
      {Family::buffer,
       0x188,
       0x18f,
       14,
       8,
       3,
       {{32, vgpr, dst}, {64, vgpr, src0}, {41, sgpr}, {0, sgpr}},
       {},
       {{0, 0x40900000}}},
      {Family::tensor,
       0x1a0,
       0x1a7,
       14,
       8,
       3,
       {{64, sgpr}, {72, sgpr}, {80, sgpr}, {88, sgpr}},
       {},
       {{0x400001, 0x7c000000}}},
  };
}

} // namespace restep::isa::generator
