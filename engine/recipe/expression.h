/* The syntax tree of an expression. */
#ifndef RECIPE_EXPRESSION_H
#define RECIPE_EXPRESSION_H

#include "recipe/document.h"

typedef enum {
    EXPR_INVALID, /* text: why. Reported only if it is used as an expression: a setting may want the bare text */
    EXPR_NULL,
    EXPR_INTEGER,
    EXPR_REAL,
    EXPR_IMAGINARY,
    EXPR_TEXT,
    EXPR_ELLIPSIS,
    EXPR_NAME,  /* text: with any dotted fields */
    EXPR_FIELD, /* text, of item 0 */
    EXPR_LIST,
    EXPR_SLICE,       /* start, stop, step */
    EXPR_INDEX,       /* the tensor, then the indices */
    EXPR_UNARY,       /* text: the op */
    EXPR_CHAIN,       /* left to right; each item after the first is named by the op that joins it on */
    EXPR_CONDITIONAL, /* condition, if true, if false */
    EXPR_CALL         /* text: the op or block; an item named "**" is a record to spread */
} ExprKind;

typedef struct {
    struct Expr *value;
    const char *name;
    Location name_at;
} ExprItem;

typedef struct Expr {
    ExprKind kind;
    Location where;
    const char *text;
    union {
        int64_t integer;
        double real;
    };
    VECTOR(ExprItem) items;
    const Doc *written; /* the YAML scalar, if this is the whole of one */
} Expr;

/* A scalar is parsed; a YAML list is a list of expressions. */
Expr *expression_parse(Arena *arena, const Doc *doc);

static inline const Expr *expr_item(const Expr *expr, int i) {
    return expr->items.items[i].value;
}

#endif
