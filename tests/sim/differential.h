/* The cases of the differential test: seeded inputs for every form of every instruction that computes a value. */
#pragma once

#include "ptx/forms.h"
#include "support/raw.h"

#include <stdio.h>

enum { ROWS = 1024, NAME_SIZE = 160 };

/* What one case gave for each row of inputs. */
struct outcome {
    char name[NAME_SIZE];
    uint64_t words[ROWS][2];
};

struct test_case {
    struct outcome outcome;
    const struct opcode *op;     /* null unless each row has one instruction's result */
    const uint64_t *inputs[4];   /* the first element of each source, by row; or null */
    double tolerance;            /* of a filtered texture, or of a sum */
    const struct ptx_type *type; /* of the values that have that tolerance; null for .f32 */
};

typedef void case_visitor(struct test_case *it);

/* Each runs its cases on the driver, and hands them over in a fixed order. */
void run_instruction_cases(case_visitor *visit);
void run_texture_cases(case_visitor *visit);

/* These hand theirs to visit_bytes(). */
void run_matrix_cases(void);
void run_copy_cases(void);

/* instructions.c */

/* Calls the function for each spelling that changes what the form computes, with each variant from 0. */
void spell_form(const struct form *form, unsigned variants, void (*add)(const char *opcode, unsigned variant));
uint64_t seed_of(const char *opcode, unsigned variant);

/* differential.c */

void must(CUresult result, const char *call);
#define DRIVER(call) must(raw.call, #call)

/* A whole module, with one kernel that takes two 64-bit arguments. It runs with a thread for each row. */
void run_kernel(const char *text, uint64_t first, uint64_t second);
CUdeviceptr upload(const void *data, size_t size); /* of zeros, if there is no data */

/* Results of any size, as one or more cases. */
void visit_bytes(const char *name, CUdeviceptr results, size_t size, const struct ptx_type *type, double tolerance);

#define PTX_HEADER ".version 8.7\n.target sm_90\n.address_size 64\n"
#define PTX_HEADER_90A ".version 8.7\n.target sm_90a\n.address_size 64\n"

/* values.c */

uint64_t next_random(uint64_t *seed);

/* Columns 0 and 1 begin with all pairs of edge values. SOLO is for an instruction with one source. */
enum { COLUMNS = 5, SOLO = 4, COLUMN_SIZE = ROWS + PTX_MAX_VECTOR };
void make_values(const struct ptx_type *type, uint64_t columns[COLUMNS][COLUMN_SIZE]);
