// Stands in for two runtimes. For HIP it saves each bundle that it is handed, on a page of its own,
// to the file that SAVE_BUNDLES names. For OpenMP it prints each image.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Wrapper {
  uint32_t magic, version;
  const char *bundle;
};

static uint64_t numberAt(const char *at) {
  uint64_t value;
  memcpy(&value, at, sizeof value);
  return value;
}

static uint64_t sizeOf(const char *bundle) {
  if (memcmp(bundle, "CCOB", 4) == 0)
    return numberAt(bundle + 8);
  if (memcmp(bundle, "__CLANG_OFFLOAD_BUNDLE__", 24) != 0)
    abort();
  uint64_t end = 0;
  const char *entry = bundle + 32;
  for (uint64_t left = numberAt(bundle + 24); left; --left) {
    if (numberAt(entry) + numberAt(entry + 8) > end)
      end = numberAt(entry) + numberAt(entry + 8);
    entry += 24 + numberAt(entry + 16);
  }
  return end;
}

void *__hipRegisterFatBinary(struct Wrapper *wrapper) {
  FILE *file = fopen(getenv("SAVE_BUNDLES"), "a");
  if (!file || wrapper->magic != 0x48495046 || (uintptr_t)wrapper->bundle % 4096)
    abort();
  uint64_t size = sizeOf(wrapper->bundle);
  fwrite(wrapper->bundle, 1, size, file);
  for (; size % 4096; ++size)
    fputc(0, file);
  fclose(file);
  return wrapper;
}

void __hipRegisterVar(void) {}
void __hipUnregisterFatBinary(void) {}

struct Image {
  const char *start, *end, *firstEntry, *endOfEntries;
};

struct Descriptor {
  int32_t count;
  struct Image *images;
};

void __tgt_register_lib(struct Descriptor *descriptor) {
  for (struct Image *image = descriptor->images; image < descriptor->images + descriptor->count;
       ++image)
    fwrite(image->start, 1, image->end - image->start, stdout);
}

void __tgt_unregister_lib(void) {}

int main(void) { return 0; }
