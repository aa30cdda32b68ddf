/* restep: makes GPU code that was compiled for the B0 stepping of gfx1250 right on A0.
 *
 * The functions work on bytes in memory: a code object, or any container that the command line
 * takes. They may be called from any number of threads. They print nothing, touch no file, read no
 * environment variable, and neither throw nor abort.
 *
 *   restep_result *result;
 *   if (restep_rewrite(bytes, size, NULL, &result) == RESTEP_OK)
 *     use(result->output, result->output_size);
 *   else
 *     fprintf(stderr, "%s\n", result->message);
 *   restep_free(result);
 */
#ifndef RESTEP_RESTEP_H
#define RESTEP_RESTEP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The first four are the exit statuses of the command line. */
typedef enum restep_status {
  RESTEP_OK = 0,        /* Safe on A0; rewritten; no difference found. */
  RESTEP_FINDING = 1,   /* Needs rewriting; differs. */
  RESTEP_BAD_INPUT = 2, /* A bad argument, or malformed bytes. */
  RESTEP_REFUSED = 3,   /* Cannot be rewritten safely; cannot be decided. */
  RESTEP_OUT_OF_MEMORY = 4,
  RESTEP_INTERNAL_ERROR = 5
} restep_status;

enum { RESTEP_LAYOUT_AUTO = 0, RESTEP_LAYOUT_RELOCATE = 1, RESTEP_LAYOUT_PRESERVE = 2 };
enum { RESTEP_E5M3_MAGNITUDE = 0, RESTEP_E5M3_CLAMP = 1 };
enum {
  /* restep_check lists every site, and not only how many each function has. */
  RESTEP_LIST_SITES = 1
};
#define RESTEP_ALL_CORES UINT32_MAX

/* Zero is the default of every field, so start from RESTEP_OPTIONS_INIT. Later versions add fields
 * at the end. An older library accepts them as long as they are zero. */
typedef struct restep_options {
  size_t size;        /* sizeof(restep_options) */
  uint32_t layout;    /* RESTEP_LAYOUT_... */
  uint32_t e5m3;      /* RESTEP_E5M3_... */
  uint32_t jobs;      /* The most threads to use. With 0 or 1, none is started. */
  uint32_t flags;     /* RESTEP_LIST_SITES */
  const char *enable; /* Optional rules to apply, by name and separated by commas. */
} restep_options;

#define RESTEP_OPTIONS_INIT {sizeof(restep_options), 0, 0, 0, 0, NULL}

typedef enum restep_item_kind {
  RESTEP_ITEM_SITES = 0,      /* What A0 would get wrong in the input. */
  RESTEP_ITEM_FAILURE = 1,    /* Why the input is malformed or refused. */
  RESTEP_ITEM_DIFFERENCE = 2, /* Where the output does not do what the input does. */
  RESTEP_ITEM_UNDECIDED = 3,  /* Where that could not be decided. */
  RESTEP_ITEM_UNEXAMINED = 4, /* Something that may hold GPU code, and was not looked into. */
  RESTEP_ITEM_WARNING = 5
} restep_item_kind;

/* One line of the report. A string that does not apply is empty, never null. Names are as the input
 * spells them, and may hold any byte. */
typedef struct restep_item {
  restep_item_kind kind;
  const char *location; /* The containers around the object, outermost first. */
  const char *function; /* The kernel or device function. */
  uint64_t offset;      /* From the start of the function, if the item is about one instruction. */
  const char *rule;
  uint64_t count; /* Of sites. */
  const char *text;
} restep_item;

/* Only the library makes results and items, so later versions may add fields at their ends. */
typedef struct restep_result {
  restep_status status;
  /* The verdict or the first failure, as one line that is safe to print. */
  const char *message;
  /* After a successful rewrite, the bytes to use: a copy of the input if nothing needed fixing.
   * Otherwise null. */
  const uint8_t *output;
  size_t output_size;
  uint64_t objects; /* The gfx1250 code objects in the input. */
  uint64_t sites;   /* In all of them. A successful rewrite changed nothing if this is 0. */
  const restep_item *const *items;
  size_t item_count;
  /* What the command line prints with --json. Empty if the call ended before it read the input. */
  const char *json;
} restep_result;

/* `options` may be null for the defaults. `result` may be null if the status is enough. Otherwise
 * `*result` is always set, even when memory runs out. It does not refer to the inputs, and is yours
 * until you pass it to restep_free. */

/* Is it safe on A0, and if not, why? */
restep_status restep_check(const void *input, size_t size, const restep_options *options,
                           restep_result **result);

restep_status restep_rewrite(const void *input, size_t size, const restep_options *options,
                             restep_result **result);

/* Does `output` on A0 do what `input` does on B0? */
restep_status restep_verify(const void *input, size_t input_size, const void *output,
                            size_t output_size, const restep_options *options,
                            restep_result **result);

/* Does nothing with null. */
void restep_free(restep_result *result);

/* Such as "0.1.0". */
const char *restep_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
