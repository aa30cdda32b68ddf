#include "frontends/capi/launch.h"

#include "driver/device/find_kernel.h"
#include "driver/device/job.h"
#include "frontends/capi/options.h"
#include "support/limits.h"

#include <llvm/ADT/APFloat.h>

namespace restep::capi {
namespace {

using llvm::APFloat;
using llvm::APInt;
using object::KernelArgument;

MutableBytes bytesOf(const restep_argument &argument) {
  return {static_cast<uint8_t *>(argument.data), argument.size};
}

ByteVector bytesOf(const APInt &bits) {
  ByteVector bytes(bits.getBitWidth() / 8);
  llvm::StoreIntToMemory(bits, bytes.data(), bytes.size());
  return bytes;
}

/// Null unless the parameter can be a float. HIP records no types.
const llvm::fltSemantics *semanticsOf(const KernelArgument &parameter, bool isGivenAsFloat) {
  if (parameter.typeName.empty()
          ? !isGivenAsFloat || parameter.valueKind != "by_value"
          : !llvm::is_contained({"half", "float", "double"}, parameter.typeName))
    return nullptr;
  switch (parameter.size) {
  case 2: return &APFloat::IEEEhalf();
  case 4: return &APFloat::IEEEsingle();
  case 8: return &APFloat::IEEEdouble();
  default: return nullptr;
  }
}

Expected<ByteVector> numberFor(const restep_argument &argument, const KernelArgument &parameter) {
  constexpr size_t longestInteger = 256;
  constexpr auto nearest = APFloat::rmNearestTiesToEven;
  const bool isFloat = argument.kind == RESTEP_ARGUMENT_FLOAT;
  if (isFloat ? argument.size != sizeof(double) : argument.size - 1 >= longestInteger)
    return badInput("has {0} bytes, which is no number's size", argument.size);
  APInt bits(8 * argument.size, 0);
  llvm::LoadIntFromMemory(bits, bytesOf(argument).data(), argument.size);

  if (const llvm::fltSemantics *semantics = semanticsOf(parameter, isFloat)) {
    APFloat value = isFloat ? APFloat(APFloat::IEEEdouble(), bits) : APFloat(*semantics);
    bool losesBits = false;
    if ((isFloat ? value.convert(*semantics, nearest, &losesBits)
                 : value.convertFromAPInt(bits, true, nearest)) &
        APFloat::opOverflow)
      return badInput("does not fit in a float of {0} bytes", parameter.size);
    return bytesOf(value.bitcastToAPInt());
  }
  if (isFloat)
    return badInput("is a float, but its parameter is not");
  if (parameter.size - 1 >= longestInteger ||
      (bits.isNegative() ? bits.getSignificantBits() : bits.getActiveBits()) > 8 * parameter.size)
    return badInput("does not fit in {0} bytes", parameter.size);
  return bytesOf(bits.sextOrTrunc(8 * parameter.size));
}

class Arguments {
public:
  Arguments(ArrayRef<restep_argument> given, device::Job &job) : given(given), job(job) {}

  Error pass(ArrayRef<KernelArgument> parameters) {
    for (size_t index = 0; index < given.size(); ++index)
      if (Error error = add(index, index < parameters.size() ? parameters[index] : unknown))
        return badInput("argument {0} {1}", index + 1, takeFailure(std::move(error)).cause);
    return Error::success();
  }

  Error copyBack() const {
    for (auto [index, buffer] : llvm::zip(owners, job.buffers))
      if (given[index].kind == RESTEP_ARGUMENT_CONST_BUFFER &&
          Bytes(buffer) != bytesOf(given[index]))
        return badInput("the kernel wrote to argument {0}, which is read-only", index + 1);
    for (auto [index, buffer] : llvm::zip(owners, job.buffers))
      if (given[index].kind == RESTEP_ARGUMENT_BUFFER)
        llvm::copy(buffer, bytesOf(given[index]).begin());
    return Error::success();
  }

private:
  Error add(size_t index, const KernelArgument &parameter) {
    const restep_argument &argument = given[index];
    if (argument.kind > RESTEP_ARGUMENT_FLOAT || (!argument.data && argument.size))
      return badInput("is of no known kind, or its data is null");
    if (argument.size > limits::bufferBytes)
      return badInput("exceeds the limit of {0} bytes", limits::bufferBytes);
    if (argument.kind == RESTEP_ARGUMENT_BUFFER || argument.kind == RESTEP_ARGUMENT_CONST_BUFFER)
      return addBuffer(index);
    job.arguments.push_back({bytesOf(argument).vec()});
    return argument.kind == RESTEP_ARGUMENT_VALUE
               ? Error::success()
               : numberFor(argument, parameter).moveInto(job.arguments.back().bytes);
  }

  Error addBuffer(size_t index) {
    const MutableBytes bytes = bytesOf(given[index]);
    for (auto [buffer, owner] : llvm::enumerate(owners)) {
      const MutableBytes other = bytesOf(given[owner]);
      if (other.data() == bytes.data() && other.size() == bytes.size()) {
        owner = given[index].kind == RESTEP_ARGUMENT_BUFFER ? index : owner;
        job.arguments.push_back(device::Argument::pointerTo(buffer));
        return Error::success();
      }
      if (std::less()(other.begin(), bytes.end()) && std::less()(bytes.begin(), other.end()))
        return badInput("overlaps a part of argument {0}", owner + 1);
    }
    job.arguments.push_back(device::Argument::pointerTo(owners.size()));
    job.buffers.push_back(bytes.vec());
    owners.push_back(index);
    return Error::success();
  }

  /// Without metadata, a number has 32 bits.
  static constexpr KernelArgument unknown = {.valueKind = "by_value", .size = 4};

  ArrayRef<restep_argument> given;
  device::Job &job;
  std::vector<size_t> owners; ///< For each buffer, the argument that it is copied back to.
};

emulator::Extent extentOf(const uint32_t (&sizes)[3], uint32_t defaultWidth) {
  return {sizes[0] ? sizes[0] : defaultWidth, std::max(sizes[1], 1U), std::max(sizes[2], 1U)};
}

Expected<emulator::Launch> launchOf(const restep_launch &given) {
  if (given.stepping > RESTEP_STEPPING_A0)
    return badInput("launch.stepping is {0}, which is no stepping", given.stepping);
  if (!given.kernel || (!given.arguments && given.argument_count))
    return badInput("launch.kernel or launch.arguments is null");
  emulator::Launch launch{.grid = extentOf(given.grid, 1),
                          .block = extentOf(given.block, emulator::waveSize),
                          .dynamicLdsBytes = given.lds_bytes};
  launch.machine.stepping =
      given.stepping == RESTEP_STEPPING_A0 ? emulator::Stepping::a0 : emulator::Stepping::b0;
  TRY_ASSIGN(launch.machine.e5m3, readE5m3(given.e5m3));
  if (given.cluster[0])
    launch.cluster = extentOf(given.cluster, 1);
  if (given.max_steps)
    launch.maxSteps = given.max_steps;
  return launch;
}

} // namespace

Expected<uint64_t> run(Bytes file, const restep_launch *given) {
  if (!given)
    return badInput("the launch is null");
  restep_launch launch{};
  TRY(copyVersioned(&given->size, {reinterpret_cast<uint8_t *>(&launch), sizeof launch}, "launch"));
  device::Job job;
  TRY_ASSIGN(job.launch, launchOf(launch));
  TRY_ASSIGN(device::FoundKernel found,
             device::findKernel(file, launch.kernel,
                                launch.object ? std::optional(launch.object) : std::nullopt));
  job.object = found.object;
  job.kernel = found.symbol;
  Arguments arguments({launch.arguments, launch.argument_count}, job);
  TRY(arguments.pass(found.parameters));
  TRY_ASSIGN(device::Outcome outcome, device::emulate(job));
  if (outcome.failure)
    return makeError(*outcome.failure);
  TRY(arguments.copyBack());
  return outcome.steps;
}

} // namespace restep::capi
