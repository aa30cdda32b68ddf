/* usage: comgr_client OBJECT
 *
 * Built against Comgr's real header, and linked to ours. It rewrites OBJECT as ROCr would, and
 * then hands the result to functions that only the real Comgr has.
 */
#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#else
#include <amd_comgr.h>
#endif
#include <restep/comgr.h>

#include <stdio.h>
#include <stdlib.h>

#define MUST(call) must(amd_comgr_##call, #call)

static void must(amd_comgr_status_t status, const char *call) {
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    printf("%s gave %d\n", call, status);
    exit(1);
  }
}

int main(int argc, char **argv) {
  static char bytes[1 << 16], isa[128];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    return 2;
  size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);

  amd_comgr_data_t input, output;
  MUST(create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &input));
  MUST(set_data(input, size, bytes));
  MUST(get_data_isa_name(input, &size, NULL));
  MUST(get_data_isa_name(input, &size, isa));
  MUST(hotswap_rewrite(input, isa, isa, &output));
  MUST(release_data(input));
  printf("rewrote %s\n", isa);

  amd_comgr_data_set_t set;
  amd_comgr_symbol_t symbol;
  uint64_t descriptorSize = 0;
  MUST(create_data_set(&set));
  MUST(set_data_name(output, "a0.hsaco"));
  MUST(data_set_add(set, output));
  MUST(action_data_count(set, AMD_COMGR_DATA_KIND_EXECUTABLE, &size));
  MUST(symbol_lookup(output, "k.kd", &symbol));
  MUST(symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_SIZE, &descriptorSize));
  printf("%zu executable, whose descriptor has %d bytes\n", size, (int)descriptorSize);
  MUST(destroy_data_set(set));
  MUST(release_data(output));
  return 0;
}
