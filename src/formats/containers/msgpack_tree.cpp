#include "formats/containers/msgpack_tree.h"

#include "support/limits.h"

#include <llvm/BinaryFormat/MsgPackWriter.h>

namespace restep::containers {
namespace {

using llvm::msgpack::Type;

Error readNode(llvm::msgpack::Reader &reader, MsgPackNode &node, unsigned depth, uint64_t &room) {
  TRY_ASSIGN(bool present, reader.read(node.value));
  if (!present)
    return badInput("it is cut short");
  if (node.value.Kind != Type::Map && node.value.Kind != Type::Array)
    return Error::success();
  uint64_t count = node.value.Length * (node.value.Kind == Type::Map ? 2 : 1);
  if (count > room || depth == limits::nesting)
    return badInput("it is cut short, too large or nested too deeply");
  room -= count;
  node.children.resize(count);
  for (MsgPackNode &child : node.children)
    TRY(readNode(reader, child, depth + 1, room));
  return Error::success();
}

/// The reader does not tell its position. A zero byte reads as the integer 0.
bool onlyZerosRemain(llvm::msgpack::Reader &reader) {
  for (llvm::msgpack::Object next;;) {
    std::optional<bool> present = llvm::expectedToOptional(reader.read(next));
    if (present == false)
      return true;
    if (!present || next.Kind != Type::UInt || next.UInt)
      return false;
  }
}

void writeNode(llvm::msgpack::Writer &writer, const MsgPackNode &node) {
  const llvm::msgpack::Object &value = node.value;
  switch (value.Kind) {
  case Type::Int: return writer.write(value.Int);
  case Type::UInt: return writer.write(value.UInt);
  case Type::Boolean: return writer.write(value.Bool);
  case Type::Float: return writer.write(value.Float);
  case Type::String: return writer.write(value.Raw);
  case Type::Binary: return writer.write(llvm::MemoryBufferRef(value.Raw, ""));
  case Type::Extension: return writer.writeExt(value.Extension.Type, {value.Extension.Bytes, ""});
  case Type::Nil:
  case Type::Empty: return writer.writeNil();
  case Type::Array: writer.writeArraySize(value.Length); break;
  case Type::Map: writer.writeMapSize(value.Length); break;
  }
  for (const MsgPackNode &child : node.children)
    writeNode(writer, child);
}

} // namespace

Expected<MsgPackNode> MsgPackNode::read(Bytes bytes) {
  llvm::msgpack::Reader reader(asText(bytes));
  // Each value takes at least a byte.
  uint64_t room = std::min(bytes.size(), 8 * limits::entries);
  MsgPackNode root;
  TRY(readNode(reader, root, 0, room));
  root.isFollowedByData = !onlyZerosRemain(reader);
  return root;
}

ByteVector MsgPackNode::write() const {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::msgpack::Writer writer(out);
  writeNode(writer, *this);
  return asBytes(text).vec();
}

MsgPackNode *MsgPackNode::find(StringRef key) {
  for (auto [name, child] : pairs())
    if (name == key)
      return child;
  return nullptr;
}

std::vector<std::pair<StringRef, MsgPackNode *>> MsgPackNode::pairs() {
  std::vector<std::pair<StringRef, MsgPackNode *>> result;
  if (value.Kind == Type::Map)
    for (size_t index = 0; index < children.size(); index += 2)
      result.emplace_back(children[index].text(), &children[index + 1]);
  return result;
}

StringRef MsgPackNode::text() const { return value.Kind == Type::String ? value.Raw : ""; }

Expected<uint64_t> MsgPackNode::number(StringRef key) {
  const MsgPackNode *node = find(key);
  if (node && node->value.Kind == Type::UInt)
    return node->value.UInt;
  if (node && node->value.Kind == Type::Int && node->value.Int >= 0)
    return node->value.Int;
  return badInput("'{0}' is missing or is not a whole number", key);
}

void MsgPackNode::setNumber(StringRef key, uint64_t number) {
  if (MsgPackNode *node = find(key)) {
    node->value.Kind = Type::UInt;
    node->value.UInt = number;
    node->children.clear();
  }
}

} // namespace restep::containers
