/* usage: rewrite INPUT OUTPUT
 *
 * Rewrites a file for A0, lists what was fixed, and verifies the result before it writes it.
 *
 *   cc rewrite.c $(pkg-config --cflags --libs restep) -o rewrite
 */
#include <restep/restep.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  if (!file)
    return NULL;
  long end = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  void *bytes = end >= 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)end + 1) : NULL;
  *size = bytes ? fread(bytes, 1, (size_t)end, file) : 0;
  if (ferror(file)) {
    free(bytes);
    bytes = NULL;
  }
  fclose(file);
  return bytes;
}

static int write_file(const char *path, const void *bytes, size_t size) {
  FILE *file = fopen(path, "wb");
  if (!file)
    return 0;
  size_t written = fwrite(bytes, 1, size, file);
  return fclose(file) == 0 && written == size;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s INPUT OUTPUT\n", argv[0]);
    return RESTEP_BAD_INPUT;
  }
  size_t size;
  void *input = read_file(argv[1], &size);
  if (!input) {
    perror(argv[1]);
    return RESTEP_BAD_INPUT;
  }

  restep_options options = RESTEP_OPTIONS_INIT;
  options.jobs = RESTEP_ALL_CORES;
  restep_result *rewritten, *verified = NULL;
  restep_status status = restep_rewrite(input, size, &options, &rewritten);
  if (status == RESTEP_OK)
    status =
        restep_verify(input, size, rewritten->output, rewritten->output_size, &options, &verified);

  if (status != RESTEP_OK) {
    fprintf(stderr, "%s: %s\n", argv[1], (verified ? verified : rewritten)->message);
  } else if (!write_file(argv[2], rewritten->output, rewritten->output_size)) {
    perror(argv[2]);
    status = RESTEP_BAD_INPUT;
  } else {
    for (size_t index = 0; index < rewritten->item_count; ++index) {
      const restep_item *item = rewritten->items[index];
      if (item->kind == RESTEP_ITEM_SITES)
        printf("%" PRIu64 " x %s\n", item->count, item->rule);
    }
    puts(rewritten->message);
  }
  restep_free(verified);
  restep_free(rewritten);
  free(input);
  return (int)status;
}
