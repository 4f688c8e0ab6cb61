/*
 * Matrices in the registers of a warp. Lane 4g + t holds a part of row g of each 8 rows of A, of column g of each 8
 * columns of B, and columns 2t and 2t + 1 of row g of each 8 by 8 results. Of A and B, a register holds the tth quarter
 * of 16 bytes along k; with .f64, the tth of four elements.
 */
#pragma once

#include "isa/isa.h"

enum { TILE_SIDE = 8, MATRIX_ROW_SIZE = 16 };

/* Of a product D = A * B + C. */
enum role { ROLE_D, ROLE_A, ROLE_B, ROLE_C };

const struct ptx_type *ptx_type_of(const struct opcode *op, enum role role);

static inline unsigned elements_in_register(const struct ptx_type *type)
{
    return type->bits < 32 ? 32 / type->bits : 1;
}

/* Of 8 rows of A or 8 columns of B. */
static inline unsigned registers_along_k(const struct opcode *op, const struct ptx_type *type)
{
    return op->shape[2] / 4 / elements_in_register(type);
}

/*
 * How the strips of 8 rows or columns follow each other in a fragment. Those of the longer side come in pairs, whose
 * registers alternate. That side is B's only in the shape m8n32k16, whose results are then transposed.
 */
struct strips {
    unsigned long_count, short_count;
    bool is_transposed;
};

static inline struct strips strips_of(const struct opcode *op)
{
    unsigned rows = op->shape[0] / TILE_SIDE, columns = op->shape[1] / TILE_SIDE;
    return rows == 1 && columns > 1 ? (struct strips){columns, rows, true} : (struct strips){rows, columns, false};
}

/* The place of a long side's strip's nth part, where each strip has `count`: of its registers, or of its tiles. */
static inline unsigned place_in_pairs(struct strips strips, unsigned strip, unsigned n, unsigned count)
{
    return strips.long_count == 1 ? n : strip / 2 * 2 * count + 2 * n + strip % 2;
}

/* The nth 8 by 8 results of a fragment. */
void ptx_read_tile(const struct warp *warp, const struct operand *fragment, unsigned n, const struct ptx_type *type,
                   struct tile *tile);
void ptx_write_tile(struct warp *warp, const struct operand *fragment, unsigned n, const struct opcode *op,
                    const struct tile *tile);

/* Of 8 by 8 halves, as a register holds them. */
void ptx_transpose_halves(uint32_t words[WARP_SIZE]);

ptx_handler ptx_multiply_matrices;
