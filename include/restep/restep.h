/* restep: makes GPU code that was compiled for the B0 stepping of gfx1250 right on A0.
 *
 * The functions take a code object, or any container that the command line takes: as bytes in
 * memory or, with _path, as a file or a folder. They may be called from any number of threads. They
 * print nothing, and neither throw nor abort.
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
  RESTEP_LIST_SITES = 1,
  /* As the flags of the command line. */
  RESTEP_CAUTIOUS = 2,
  RESTEP_NO_VERIFY = 4,
  RESTEP_STRICT = 8,       /* For paths. */
  RESTEP_FOLLOW_LINKS = 16 /* For paths. */
};
#define RESTEP_ALL_CORES UINT32_MAX

/* Zero is the default of every field, so start from RESTEP_OPTIONS_INIT. Later versions add fields
 * at the end. An older library accepts them as long as they are zero. */
typedef struct restep_options {
  size_t size;                 /* sizeof(restep_options) */
  uint32_t layout;             /* RESTEP_LAYOUT_... */
  uint32_t e5m3;               /* RESTEP_E5M3_... */
  uint32_t jobs;               /* The most threads to use. With 0 or 1, none is started. */
  uint32_t flags;              /* RESTEP_LIST_SITES and the like */
  const char *enable;          /* Optional rules to apply, by name and separated by commas. */
  const char *const *excludes; /* For paths: shell patterns to skip, and then null. */
  const char *keep_originals;  /* For a rewrite in place: the folder for `restep undo`. */
} restep_options;

#define RESTEP_OPTIONS_INIT {sizeof(restep_options), 0, 0, 0, 0, NULL, NULL, NULL}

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
  const char *path; /* Of the file, for the functions that take paths. */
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
  uint64_t steps; /* The wave instructions that restep_run executed. */
} restep_result;

enum {
  RESTEP_ARGUMENT_VALUE = 0,        /* These bytes. */
  RESTEP_ARGUMENT_BUFFER = 1,       /* A pointer. The bytes are updated if the kernel ends. */
  RESTEP_ARGUMENT_CONST_BUFFER = 2, /* A pointer to bytes that the kernel must not change. */
  /* These two take the size of their parameter. */
  RESTEP_ARGUMENT_INTEGER = 3, /* Signed and little-endian, of any size. */
  RESTEP_ARGUMENT_FLOAT = 4    /* A double. */
};

typedef struct restep_argument {
  uint32_t kind; /* RESTEP_ARGUMENT_... */
  void *data;
  size_t size;
} restep_argument;

enum { RESTEP_STEPPING_B0 = 0, RESTEP_STEPPING_A0 = 1 };

/* Zero is the default of every field after `kernel`. It grows as restep_options does. */
typedef struct restep_launch {
  size_t size;        /* sizeof(restep_launch) */
  const char *kernel; /* Its symbol or C++ name. */
  const restep_argument *arguments;
  size_t argument_count;
  uint32_t grid[3], block[3], cluster[3]; /* In workgroups, work-items and workgroups. */
  uint32_t lds_bytes;                     /* Beyond what the kernel declares. */
  uint32_t stepping;                      /* RESTEP_STEPPING_... */
  uint32_t e5m3;                          /* RESTEP_E5M3_... */
  uint64_t max_steps;
  uint64_t object; /* From 1, where several objects of the input have the kernel. */
} restep_launch;

/* `options` may be null for the defaults. `result` may be null if the status is enough. Otherwise
 * `*result` is always set, even when memory runs out. It does not refer to the inputs, and is yours
 * until you pass it to restep_free. */

/* Is it safe on A0, and if not, why? */
restep_status restep_check(const void *input, size_t size, const restep_options *options,
                           restep_result **result);

/* An output that the verifier finds to differ is RESTEP_FINDING, and is not returned. */
restep_status restep_rewrite(const void *input, size_t size, const restep_options *options,
                             restep_result **result);

/* Does `output` on A0 do what `input` does on B0? */
restep_status restep_verify(const void *input, size_t input_size, const void *output,
                            size_t output_size, const restep_options *options,
                            restep_result **result);

/* The same three for files and folders. With a null `output`, the rewrite is in place. */
restep_status restep_check_path(const char *input, const restep_options *options,
                                restep_result **result);
restep_status restep_rewrite_path(const char *input, const char *output,
                                  const restep_options *options, restep_result **result);
restep_status restep_verify_path(const char *input, const char *output,
                                 const restep_options *options, restep_result **result);

/* Runs a kernel on the emulator. A fault is RESTEP_FINDING, and `max_steps` RESTEP_REFUSED. */
restep_status restep_run(const void *input, size_t size, const restep_launch *launch,
                         restep_result **result);

/* Does nothing with null. */
void restep_free(restep_result *result);

/* Such as "0.2.0". */
const char *restep_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
