/* A gradient rule is an op's backward. It uses a builder (builder.h) to compute the gradients of
 * the inputs from those of the results:
 *
 *   static hop_status differentiate_sin(hop_builder *builder, const hop_backward *backward) {
 *     backward->dx[0] = OP(mul, backward->dy[0], OP(cos, backward->x[0]));
 *     return HOP_OK;
 *   }
 *   … .gradient = {.rule = differentiate_sin, .reads = HOP_INPUT(0)} …
 *
 * gradient.c does the rest. It widens the 16-bit tensors that the rule reads, and fuses the steps.
 * It sums each gradient along the axes on which its input was broadcast, and then rounds it to the
 * input's dtype.
 *
 * A composite needs no rule, unless it draws random numbers or takes a list. Give it one where that
 * is quicker or more exact than differentiating its steps. */
#ifndef HOP_OPS_GRADIENT_H
#define HOP_OPS_GRADIENT_H

#include "ops/builder.h"

/* ---- For rules ---- */

struct hop_backward {
  /* The forward call. If `reads` does not name a tensor, only its shape and dtype may be used,
   * whether through this call, x or y. */
  const hop_call *call;
  /* The inputs, with NULL for a number or an absent tensor. */
  const hop_tensor *x[HOP_MAX_INPUTS];
  /* The results and their gradients. dy is NULL for a result that is not a float tensor, and may be
   * NULL for one that the option `saves` added. */
  int result_count;
  const hop_tensor *y[HOP_MAX_RESULTS], *dy[HOP_MAX_RESULTS];
  /* These are indexed by input, or by position in a list of tensors. At least one gradient is
   * wanted, and only those of float tensors are. One that the rule leaves NULL is zero, and one
   * that is not wanted is ignored. */
  const bool *wanted;
  const hop_tensor **dx;
};

/* An input that may be a tensor or a number, as a value for OP. */
static inline hop_value hop_operand_of(const hop_backward *backward, int input) {
  return backward->x[input] ? HOP_VALUE(backward->x[input])
                            : HOP_VALUE(&backward->call->inputs[input]);
}

/* ---- For the code that runs rules ---- */

/* Returns the op's own rule, or one that differentiates a composite's steps. `rule` is NULL if the
 * op has no gradient. */
hop_gradient hop_gradient_of(const hop_op *op);
/* Returns the mask of inputs, and perhaps HOP_RESULTS, whose values the rule needs if the first
 * result has that dtype. */
unsigned hop_gradient_reads(const hop_op *op, hop_dtype result);
/* How many gradients a call has: one for each input, or for each tensor of its list. */
int hop_gradient_count(const hop_call *call);
/* Returns the input that a gradient belongs to, or NULL if it is not a float tensor. */
const hop_tensor *hop_differentiable_input(const hop_call *call, int position);

/* The next three take a `backward` in which every field but x is set. A dy may be NULL for zero,
 * but at least one must be a tensor. */

hop_queue *hop_backward_queue(const hop_backward *backward);
/* Gives a new handle for each wanted gradient that is not zero, and NULL for the others. It uses
 * the backward's `dx` only as working space. */
hop_status hop_run_backward(const hop_backward *backward, hop_tensor **gradients);
/* Runs the rule's steps in `builder`, which then owns the tensors in `dx`. Nothing is fused unless
 * the context is tracing, and the builder's observer sees every step. */
hop_status hop_build_backward(hop_builder *builder, const hop_backward *backward);

/* ---- Between the parts ---- */

/* gradient_derived.c */
hop_status hop_differentiate_composite(hop_builder *builder, const hop_backward *backward);
/* gradient_views.c: the rules of the builder's own steps. */
hop_gradient_rule hop_pass_gradient_on, hop_differentiate_reshape, hop_differentiate_permute,
    hop_differentiate_flip, hop_differentiate_transpose, hop_differentiate_slice,
    hop_differentiate_select;

#endif
