/* A double vector that is held in single precision, as Python made it, until R asks for all of its memory.
 * That halves the size of a result. R reads elements and stretches, and saves it, without asking. */

#include "singles.h"

#include <R_ext/Altrep.h>

static R_altrep_class_t singles_class;

SEXP singles_store(SEXP x) {
    return ALTREP(x) && R_altrep_inherits(x, singles_class) ? R_altrep_data1(x) : R_NilValue;
}

SEXP new_singles(R_xlen_t length) {
    SEXP store = PROTECT(allocVector(RAWSXP, length * (R_xlen_t) sizeof(float)));
    SEXP x = R_new_altrep(singles_class, store, R_NilValue);
    UNPROTECT(1);
    return x;
}

static const void *doubles_or_null(SEXP x) {
    return isNull(R_altrep_data2(x)) ? NULL : REAL(R_altrep_data2(x));
}

static R_xlen_t length_of(SEXP x) {
    return doubles_or_null(x) ? XLENGTH(R_altrep_data2(x)) : XLENGTH(R_altrep_data1(x)) / (R_xlen_t) sizeof(float);
}

static double element(SEXP x, R_xlen_t at) {
    const double *doubles = doubles_or_null(x);
    return doubles ? doubles[at] : ((const float *) RAW(R_altrep_data1(x)))[at];
}

static R_xlen_t stretch(SEXP x, R_xlen_t first, R_xlen_t wanted, double *target) {
    const double *doubles = doubles_or_null(x);
    const float *singles = doubles ? NULL : (const float *) RAW(R_altrep_data1(x));
    R_xlen_t left = length_of(x) - first, n = wanted < left ? wanted : left;
    for (R_xlen_t at = 0; at < n; at++) target[at] = doubles ? doubles[first + at] : singles[first + at];
    return n;
}

static void *all_doubles(SEXP x, Rboolean writeable) {
    if (!doubles_or_null(x)) {
        PROTECT(x);
        SEXP doubles = allocVector(REALSXP, length_of(x));
        stretch(x, 0, XLENGTH(doubles), REAL(doubles));
        R_set_altrep_data2(x, doubles);
        R_set_altrep_data1(x, R_NilValue);
        UNPROTECT(1);
    }
    return REAL(R_altrep_data2(x));
}

/* Nothing writes to the singles, so a copy shares them. */
static SEXP copy_of(SEXP x, Rboolean deep) {
    return doubles_or_null(x) ? NULL : R_new_altrep(singles_class, R_altrep_data1(x), R_NilValue);
}

void register_singles(DllInfo *library) {
    singles_class = R_make_altreal_class("singles", "kappaVelo", library);
    R_set_altrep_Length_method(singles_class, length_of);
    R_set_altrep_Duplicate_method(singles_class, copy_of);
    R_set_altvec_Dataptr_method(singles_class, all_doubles);
    R_set_altvec_Dataptr_or_null_method(singles_class, doubles_or_null);
    R_set_altreal_Elt_method(singles_class, element);
    R_set_altreal_Get_region_method(singles_class, stretch);
}
