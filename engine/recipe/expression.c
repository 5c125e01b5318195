/* A recursive-descent parser with Python's precedence, and ^ for powers. */
#include "recipe/expression.h"

#include "recipe/source.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { DEEPEST = 256 };

typedef struct {
    Arena *arena;
    const Doc *doc;
    const int *offsets;
    const char *at;
    int depth;
    Expr *invalid;
    jmp_buf failed;
} ExprParser;

typedef struct {
    const char *spelling, *op;
} Operator;

enum { OR_LEVEL, AND_LEVEL, COMPARISON_LEVEL, SUM_LEVEL, PRODUCT_LEVEL, LEVELS };

/* Longer spellings come before their prefixes. */
static const Operator OPERATORS[LEVELS][7] = {
    [OR_LEVEL] = {{"or", "logical_or"}},
    [AND_LEVEL] = {{"and", "logical_and"}},
    [COMPARISON_LEVEL] = {{"<=", "less_equal"},
                          {">=", "greater_equal"},
                          {"==", "equal"},
                          {"!=", "not_equal"},
                          {"<", "less"},
                          {">", "greater"}},
    [SUM_LEVEL] = {{"+", "add"}, {"-", "subtract"}},
    [PRODUCT_LEVEL] = {{"*", "multiply"}, {"//", "floor_divide"}, {"/", "divide"}, {"%", "mod"}, {"@", "matmul"}}};

static Location span(const ExprParser *p, const char *start, const char *end) {
    int first = p->offsets[start - p->doc->text];
    return (Location){p->doc->where.source, first, end > start ? p->offsets[end - 1 - p->doc->text] + 1 - first : 1};
}

_Noreturn static void fail(ExprParser *p, const char *why) {
    *p->invalid = (Expr){EXPR_INVALID, span(p, p->at, p->at), why};
    longjmp(p->failed, 1);
}

static bool in_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static bool starts_word(char c) {
    return in_word(c) && !isdigit((unsigned char)c);
}

static const char *skip_space(ExprParser *p) {
    while (isspace((unsigned char)*p->at))
        p->at++;
    return p->at;
}

static bool sees(ExprParser *p, const char *token) {
    if (*skip_space(p) != token[0])
        return false;
    size_t length = strlen(token);
    return strncmp(p->at, token, length) == 0 && !(in_word(token[0]) && in_word(p->at[length]));
}

static bool accept(ExprParser *p, const char *token) {
    bool seen = sees(p, token);
    p->at += seen ? strlen(token) : 0;
    return seen;
}

_Noreturn static void unexpected(ExprParser *p, const char *wanted) {
    const char *found = source_lookalike(skip_space(p));
    int length = 1;
    while (*p->at && length < 20 && ((in_word(*p->at) && in_word(p->at[length])) || (p->at[length] & 0xc0) == 0x80))
        length++;
    if (!found)
        found = *p->at ? text_format(p->arena, "'%.*s'", length, p->at) : "the end of the expression";
    const char *hint = *p->at && strchr("&|~", *p->at) ? "; use and, or, not" : "";
    fail(p, text_format(p->arena, "expected %s, but found %s%s", wanted, found, hint));
}

static void expect(ExprParser *p, const char *token) {
    if (!accept(p, token))
        unexpected(p, text_format(p->arena, "'%s'", token));
}

static void descend(ExprParser *p) {
    if (++p->depth > DEEPEST)
        fail(p, "this expression is nested beyond the limit of 256 levels");
}

static Expr *make(ExprParser *p, ExprKind kind, const char *start) {
    return NEW_WITH(p->arena, Expr, kind, span(p, start, p->at));
}

static Expr *with_item(ExprParser *p, Expr *expr, Expr *item) {
    PUSH(p->arena, expr->items, (ExprItem){item});
    return expr;
}

static Expr *parse_conditional(ExprParser *p);
static Expr *parse_operand(ExprParser *p, int level);

static Expr *parse_number(ExprParser *p) {
    const char *start = p->at;
    char *end_of_real, *end_of_integer;
    double real = strtod(start, &end_of_real);
    errno = 0;
    int64_t integer = strtoll(start, &end_of_integer, 10);
    bool whole = end_of_integer == end_of_real && errno == 0;
    bool imaginary = *end_of_real == 'j';
    if (start[0] == '0' && tolower((unsigned char)start[1]) == 'x')
        fail(p, "numbers are written in decimal");
    if (isinf(real))
        fail(p, "this number is too large");
    p->at = end_of_real + imaginary;
    if (in_word(*p->at))
        unexpected(p, "an operator after the number");
    Expr *number = make(p, imaginary ? EXPR_IMAGINARY : whole ? EXPR_INTEGER : EXPR_REAL, start);
    if (number->kind == EXPR_INTEGER)
        number->integer = integer;
    else
        number->real = real;
    return number;
}

static Expr *parse_text(ExprParser *p) {
    const char *start = p->at;
    const char *end = strchr(start + 1, *start);
    if (!end)
        fail(p, "this quote is never closed");
    p->at = end + 1;
    Expr *text = make(p, EXPR_TEXT, start);
    text->text = text_copy(p->arena, start + 1, (size_t)(end - start - 1));
    return text;
}

static Expr *parse_name(ExprParser *p, ExprKind kind) {
    static const char *const keywords[] = {"and", "or", "not", "if", "else", NULL};
    const char *start = p->at;
    const char *end = start;
    while (in_word(*end) || (*end == '.' && in_word(end[1])))
        end++;
    const char *name = text_copy(p->arena, start, (size_t)(end - start));
    if (!starts_word(*start) || text_find(keywords, name) >= 0)
        unexpected(p, kind == EXPR_FIELD ? "a field's name" : "a value");
    p->at = end;
    Expr *expr =
        make(p, kind == EXPR_NAME && (text_equal(name, "null") || text_equal(name, "None")) ? EXPR_NULL : kind, start);
    expr->text = name;
    return expr;
}

static ExprItem parse_element(ExprParser *p) {
    return (ExprItem){parse_conditional(p)};
}

static ExprItem parse_argument(ExprParser *p) {
    const char *start = skip_space(p);
    const char *end = start;
    if (accept(p, "**"))
        return (ExprItem){parse_conditional(p), "**", span(p, start, start + 2)};
    while (in_word(*end))
        end++;
    p->at = end;
    if (starts_word(*start) && !sees(p, "==") && accept(p, "="))
        return (ExprItem){parse_conditional(p), text_copy(p->arena, start, (size_t)(end - start)), span(p, start, end)};
    p->at = start;
    return parse_element(p);
}

static ExprItem parse_index(ExprParser *p) {
    const char *start = skip_space(p);
    if (accept(p, "..."))
        return (ExprItem){make(p, EXPR_ELLIPSIS, start)};
    Expr *slice = make(p, EXPR_SLICE, start);
    for (bool more = true; slice->items.count < 3; more = more && slice->items.count < 3 && accept(p, ":")) {
        bool omitted = !more || sees(p, ":") || (slice->items.count > 0 && (sees(p, ",") || sees(p, "]")));
        with_item(p, slice, omitted ? make(p, EXPR_NULL, p->at) : parse_conditional(p));
        if (slice->items.count == 1 && !sees(p, ":"))
            return slice->items.items[0];
    }
    return (ExprItem){slice};
}

/* Items with commas between them, and perhaps after them, up to `closing`. */
static Expr *parse_items(ExprParser *p, Expr *expr, ExprItem (*parse_item)(ExprParser *), const char *closing) {
    while (!accept(p, closing)) {
        PUSH(p->arena, expr->items, parse_item(p));
        if (!accept(p, ",") && !sees(p, closing))
            unexpected(p, text_format(p->arena, "',' or '%s'", closing));
    }
    return expr;
}

static Expr *parse_primary(ExprParser *p) {
    const char *start = skip_space(p);
    if (isdigit((unsigned char)start[0]) || (start[0] == '.' && isdigit((unsigned char)start[1])))
        return parse_number(p);
    if (*start == '\'' || *start == '"')
        return parse_text(p);
    if (accept(p, "["))
        return parse_items(p, make(p, EXPR_LIST, start), parse_element, "]");
    if (accept(p, "(")) {
        Expr *inner = parse_conditional(p);
        if (accept(p, ","))
            return parse_items(p, with_item(p, make(p, EXPR_LIST, start), inner), parse_element, ")");
        expect(p, ")");
        return inner;
    }
    p->at += strncmp(start, ".inf", 4) == 0; /* YAML's spelling */
    Expr *name = parse_name(p, EXPR_NAME);
    if (!accept(p, "("))
        return name;
    name->kind = EXPR_CALL;
    return parse_items(p, name, parse_argument, ")");
}

static Expr *parse_postfix(ExprParser *p) {
    Expr *expr = parse_primary(p);
    for (int depth = p->depth;; descend(p)) {
        const char *start = skip_space(p);
        if (accept(p, "[")) {
            expr = parse_items(p, with_item(p, make(p, EXPR_INDEX, start), expr), parse_index, "]");
        } else if (accept(p, ".")) {
            expr = with_item(p, parse_name(p, EXPR_FIELD), expr);
        } else {
            p->depth = depth;
            return expr;
        }
    }
}

static Expr *join(ExprParser *p, Expr *chain, const char *op, const char *start, int level) {
    Location where = span(p, start, p->at);
    chain->where = chain->items.count == 1 ? where : chain->where;
    PUSH(p->arena, chain->items, (ExprItem){parse_operand(p, level), op, where});
    return chain;
}

static Expr *prefixed(ExprParser *p, const char *op, const char *start, int level) {
    Expr *unary = make(p, EXPR_UNARY, start);
    descend(p);
    Expr *operand = parse_operand(p, level);
    p->depth--;
    if (!op)
        return operand;
    unary->text = op;
    if (level == LEVELS && operand->kind == EXPR_INTEGER) {
        unary->kind = EXPR_INTEGER;
        unary->integer = -operand->integer;
    } else if (level == LEVELS && operand->kind == EXPR_REAL) {
        unary->kind = EXPR_REAL;
        unary->real = -operand->real;
    } else
        with_item(p, unary, operand);
    return unary;
}

static Expr *parse_unary(ExprParser *p) {
    const char *start = skip_space(p);
    if (accept(p, "-") || accept(p, "+"))
        return prefixed(p, *start == '-' ? "negative" : NULL, start, LEVELS);
    Expr *base = parse_postfix(p);
    start = skip_space(p);
    if (!accept(p, "^") && !accept(p, "**"))
        return base;
    descend(p);
    Expr *power = join(p, with_item(p, make(p, EXPR_CHAIN, start), base), "power", start, LEVELS);
    p->depth--;
    return power;
}

/* Whatever binds at least as tightly as `level`. */
static Expr *parse_operand(ExprParser *p, int level) {
    if (level == LEVELS)
        return parse_unary(p);
    const char *start = skip_space(p);
    if (level == COMPARISON_LEVEL && accept(p, "not"))
        return prefixed(p, "logical_not", start, level);
    Expr *first = parse_operand(p, level + 1);
    Expr *chain = NULL;
    for (const Operator *op = OPERATORS[level]; op->spelling;) {
        start = skip_space(p);
        if (level == COMPARISON_LEVEL && chain && sees(p, op->spelling))
            fail(p, "comparisons do not chain; write a < b and b < c");
        if (!accept(p, op->spelling)) {
            op++;
            continue;
        }
        chain = join(p, chain ? chain : with_item(p, make(p, EXPR_CHAIN, start), first), op->op, start, level + 1);
        op = OPERATORS[level];
    }
    return chain ? chain : first;
}

static Expr *parse_conditional(ExprParser *p) {
    descend(p);
    Expr *result = parse_operand(p, OR_LEVEL);
    const char *start = skip_space(p);
    if (accept(p, "if")) {
        Expr *conditional = make(p, EXPR_CONDITIONAL, start);
        with_item(p, with_item(p, conditional, parse_operand(p, OR_LEVEL)), result);
        expect(p, "else");
        result = with_item(p, conditional, parse_conditional(p));
    }
    p->depth--;
    return result;
}

static Expr *parse_whole(ExprParser *p) {
    if (setjmp(p->failed))
        return p->invalid;
    Expr *expr = parse_conditional(p);
    if (*skip_space(p))
        unexpected(p, "an operator");
    return expr;
}

Expr *expression_parse(Arena *arena, const Doc *doc) {
    Expr *expr = NEW_WITH(arena, Expr, doc->kind == DOC_LIST ? EXPR_LIST : EXPR_NULL, doc->where);
    for (int i = 0; doc->kind == DOC_LIST && i < doc->count; i++)
        PUSH(arena, expr->items, (ExprItem){expression_parse(arena, doc->items[i])});
    if (doc->kind == DOC_MAP) {
        expr->kind = EXPR_INVALID;
        expr->text = "expected an expression, but found a mapping; one that contains ': ' needs double quotes round it";
    }
    if (doc->kind != DOC_SCALAR || doc_is_null(doc))
        return expr;
    expr = parse_whole(&(ExprParser){arena, doc, doc_offsets(arena, doc), doc->text, .invalid = expr});
    expr->written = doc;
    return expr;
}
