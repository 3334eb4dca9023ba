/* Lets Python read and fill R's vectors in place. python/kappavelo/rbridge/ is the other side. */

#include <R.h>
#include <R_ext/Rdynload.h>
#include <Rinternals.h>
#include <inttypes.h>
#include <stdio.h>

static SEXP vector_address(SEXP x) {
    const void *data = TYPEOF(x) == REALSXP ? (const void *) REAL_RO(x) : (const void *) INTEGER_RO(x);
    char text[32];
    snprintf(text, sizeof text, "%" PRIxPTR, (uintptr_t) data);
    return mkString(text);
}

/* Not zeroed, unlike numeric(n): Python writes every element. */
static SEXP blank_vector(SEXP is_integer, SEXP length) {
    return allocVector(asLogical(is_integer) ? INTSXP : REALSXP, (R_xlen_t) asReal(length));
}

static const R_CallMethodDef routines[] = {
    {"vector_address", (DL_FUNC) &vector_address, 1},
    {"blank_vector", (DL_FUNC) &blank_vector, 2},
    {NULL, NULL, 0}
};

void R_init_kappaVelo(DllInfo *library) {
    R_registerRoutines(library, NULL, routines, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
}
