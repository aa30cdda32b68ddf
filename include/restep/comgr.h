/* The HotSwap interface of AMD's code object manager (Comgr), as librestep_comgr.so exports it.
 *
 * This is for programs that were written against Comgr. New code is better served by restep.h.
 * To use both this and Comgr's own header, include amd_comgr.h first.
 */
#ifndef RESTEP_COMGR_H
#define RESTEP_COMGR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#ifndef AMD_COMGR_H_
typedef enum amd_comgr_status_s {
  AMD_COMGR_STATUS_SUCCESS = 0,
  AMD_COMGR_STATUS_ERROR = 1,
  AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT = 2,
  AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES = 3
} amd_comgr_status_t;

typedef enum amd_comgr_data_kind_s {
  AMD_COMGR_DATA_KIND_UNDEF = 0,
  AMD_COMGR_DATA_KIND_RELOCATABLE = 7,
  AMD_COMGR_DATA_KIND_EXECUTABLE = 8,
  AMD_COMGR_DATA_KIND_BYTES = 9,
  AMD_COMGR_DATA_KIND_LAST = 0x15
} amd_comgr_data_kind_t;

typedef struct amd_comgr_data_s {
  uint64_t handle;
} amd_comgr_data_t;

void amd_comgr_get_version(size_t *major, size_t *minor);
amd_comgr_status_t amd_comgr_status_string(amd_comgr_status_t status, const char **text);

amd_comgr_status_t amd_comgr_create_data(amd_comgr_data_kind_t kind, amd_comgr_data_t *data);
amd_comgr_status_t amd_comgr_release_data(amd_comgr_data_t data);
amd_comgr_status_t amd_comgr_get_data_kind(amd_comgr_data_t data, amd_comgr_data_kind_t *kind);
/* Copies the bytes. */
amd_comgr_status_t amd_comgr_set_data(amd_comgr_data_t data, size_t size, const char *bytes);
/* Given a null buffer, these two report the size. That of a name counts its NUL. */
amd_comgr_status_t amd_comgr_get_data(amd_comgr_data_t data, size_t *size, char *bytes);
amd_comgr_status_t amd_comgr_get_data_isa_name(amd_comgr_data_t data, size_t *size, char *name);
#endif

#ifndef AMD_COMGR_VERSION_3_4
enum {
  AMD_COMGR_HOTSWAP_REWRITE_FLAG_NONE = 0,
  /* Give each kernel a stub that runs the gfx12.5 entry prologue. */
  AMD_COMGR_HOTSWAP_REWRITE_FLAG_ENTRY_TRAMPOLINES = 1,
  /* For a B0 target, clear multicast masks in waves outside a cluster. */
  AMD_COMGR_HOTSWAP_REWRITE_FLAG_STRICT_MODE = 2
};

typedef struct amd_comgr_hotswap_rewrite_options_s {
  size_t size; /* Of this structure. */
  uint64_t flags;
} amd_comgr_hotswap_rewrite_options_t;

amd_comgr_status_t amd_comgr_hotswap_rewrite_with_options(
    amd_comgr_data_t input, const char *source_isa, const char *target_isa,
    const amd_comgr_hotswap_rewrite_options_t *options, amd_comgr_data_t *output);
#endif

/* On success, `*output` is a new executable that the caller releases, even if nothing changed. */
amd_comgr_status_t amd_comgr_hotswap_rewrite(amd_comgr_data_t input, const char *source_isa,
                                             const char *target_isa, amd_comgr_data_t *output);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
