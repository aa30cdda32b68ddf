// Archives as `ar` makes them: static libraries, and the outside of a Debian package.
#pragma once

#include "formats/containers/editor.h"
#include "formats/containers/formats.h"

namespace restep::containers {

class Archive : public Container {
public:
  using Container::Container;

  Error read();
  Expected<Image> rebuild() override;

private:
  void replaceMember(Editor &editor, uint64_t header, Entry &entry) const;
  template <typename Word> Error updateIndex(Editor &editor) const;

  std::vector<uint64_t> headers; ///< Where each entry's header is.
  Bytes index;
  bool wideIndex = false;
};

} // namespace restep::containers
