#include "recipe/document.h"

#include "recipe/source.h"

#include <ctype.h>
#include <yaml.h>

enum { DEEPEST = 64, MOST_VALUES = 1000000 };

typedef struct {
    Arena *arena, *scratch;
    Diagnostics *diagnostics;
    const Source *source;
    yaml_parser_t parser;
    yaml_event_t event;
    Table anchors;
    size_t character; /* libyaml counts characters; this one starts at `offset` */
    int offset, values;
} YamlParser;

static int offset_of(YamlParser *p, yaml_mark_t mark) {
    const char *text = p->source->text;
    for (; p->character < mark.index && p->offset < p->source->length; p->character++)
        while ((text[++p->offset] & 0xc0) == 0x80) {
        }
    for (; p->character > mark.index; p->character--)
        while ((text[--p->offset] & 0xc0) == 0x80) {
        }
    return p->offset;
}

static Location event_location(YamlParser *p) {
    int start = offset_of(p, p->event.start_mark);
    return (Location){p->source, start, offset_of(p, p->event.end_mark) - start};
}

static const char INSIDE_BRACKETS[] =
    "inside {} or [], an expression with commas or brackets needs double quotes round it";

/* Explains the three ways in which an expression upsets YAML, and tabs. */
static const char *hint_for(const char *problem, const char *text, int offset) {
    int before = offset;
    while (before > 0 && text[before - 1] == ' ')
        before--;
    if (text[offset] == '\t' || strstr(problem, "tab"))
        return "indent with spaces, not tabs";
    if (strstr(problem, "mapping values are not allowed"))
        return "check the indentation; an expression that contains ': ' needs double quotes round it";
    if (strstr(problem, "expected ',' or"))
        return INSIDE_BRACKETS;
    if (before > 0 && strchr("]}'\"", text[before - 1]))
        return "an expression that starts with a bracket or a quote needs double quotes round it";
    return "check the indentation, brackets and quotes";
}

/* The last one up to the end of that line which stands where YAML needs a space, or -1. The parser trips later. */
static int misplaced_no_break_space(const char *text, int offset) {
    const int end = offset + (int)strcspn(text + offset, "\n");
    int found = -1;
    for (int i = 1; i < end; i += text[i] == '#' ? (int)strcspn(text + i, "\n") : 1)
        if (strchr(":- \n", text[i - 1]) && strncmp(text + i, "\u00a0", 2) == 0)
            found = i;
    return found;
}

static bool advance(YamlParser *p) {
    yaml_event_delete(&p->event);
    if (yaml_parser_parse(&p->parser, &p->event))
        return true;
    const char *problem = p->parser.problem ? p->parser.problem : "out of memory";
    bool stray_star = p->parser.context && strstr(p->parser.context, "alias"); /* the mistake is the '*' itself */
    int offset = p->parser.error == YAML_READER_ERROR
                     ? (int)p->parser.problem_offset
                     : offset_of(p, stray_star ? p->parser.context_mark : p->parser.problem_mark);
    const int space = misplaced_no_break_space(p->source->text, offset);
    report_mistake(p->diagnostics, (Location){p->source, space < 0 ? offset : space, 1},
                   "this is not valid YAML (%s); %s", problem,
                   space < 0 ? hint_for(problem, p->source->text, offset) : "retype this no-break space");
    return false;
}

static const Doc *refuse(YamlParser *p, Location where, const char *why) {
    report_mistake(p->diagnostics, where, "%s", why);
    return NULL;
}

static bool leaves_bracket_open(const Doc *doc) {
    int open = 0;
    for (const char *c = doc->kind == DOC_SCALAR && doc->plain ? doc->text : ""; *c; c++)
        open += (*c == '(') - (*c == ')');
    return open > 0;
}

static const Doc *parse_node(YamlParser *p, int depth);

typedef struct {
    VECTOR(const Doc *) keys, items, merged;
    Table seen;
} Members;

static bool add_pair(YamlParser *p, Members *m, const Doc *key, const Doc *item, bool merging) {
    if (key->kind != DOC_SCALAR)
        return refuse(p, key->where,
                      "a key must be a plain name; if this is an expression, put double quotes round it");
    for (const char *c = key->text; *c; c++)
        if (source_lookalike(c))
            return refuse(p, key->where, text_format(p->scratch, "this key holds %s; retype it", source_lookalike(c)));
    const Doc *first = table_get_text(&m->seen, key->text);
    if (first && !merging) {
        report_mistake(p->diagnostics, key->where, "'%s' is repeated; it is first given on line %d", key->text,
                       location_line(first->where));
        return false;
    }
    if (first)
        return true;
    table_set_text(&m->seen, key->text, key);
    if (key->plain && text_equal(key->text, "<<")) {
        for (int i = 0; i < (item->kind == DOC_LIST ? item->count : 1); i++)
            PUSH(p->scratch, m->merged, item->kind == DOC_LIST ? item->items[i] : item);
        return true;
    }
    PUSH(p->arena, m->keys, key);
    PUSH(p->arena, m->items, item);
    return true;
}

static bool merge(YamlParser *p, Members *m) {
    FOR_EACH (const Doc *other, m->merged) {
        if (other->kind != DOC_MAP)
            return refuse(p, other->where, "'<<' merges mappings, and this is not one");
        for (int k = 0; k < other->count; k++)
            add_pair(p, m, other->keys[k], other->items[k], true);
    }
    return true;
}

static bool parse_members(YamlParser *p, Doc *doc, bool flow, int depth) {
    Members m = {.seen = {.arena = p->scratch}};
    for (const Doc *key = NULL;;) {
        if (!advance(p))
            return false;
        if (p->event.type == YAML_SEQUENCE_END_EVENT || p->event.type == YAML_MAPPING_END_EVENT)
            break;
        const Doc *item = parse_node(p, depth + 1);
        if (!item || (flow && leaves_bracket_open(item) && !refuse(p, item->where, INSIDE_BRACKETS)))
            return false;
        doc->weight += item->weight;
        doc->height = item->height >= doc->height ? item->height + 1 : doc->height;
        if (doc->kind == DOC_LIST)
            PUSH(p->arena, m.items, item);
        else if (key && !add_pair(p, &m, key, item, false))
            return false;
        key = key ? NULL : item;
    }
    bool merged = merge(p, &m);
    doc->count = m.items.count;
    doc->items = m.items.items;
    doc->keys = m.keys.items;
    return merged;
}

static const Doc *counted(YamlParser *p, const Doc *doc, int values, int depth) {
    if (depth + doc->height > DEEPEST)
        return refuse(p, event_location(p), "this is nested beyond the limit of 64 levels");
    p->values += values;
    return p->values > MOST_VALUES
               ? refuse(p, event_location(p),
                        "the file is beyond the limit of a million values, with its aliases expanded")
               : doc;
}

static const Doc *parse_node(YamlParser *p, int depth) {
    const yaml_event_t *event = &p->event;
    if (event->type == YAML_ALIAS_EVENT) {
        const Doc *named = table_get_text(&p->anchors, (const char *)event->data.alias.anchor);
        return named ? counted(p, named, named->weight, depth)
                     : refuse(p, event_location(p), "this alias names no anchor that is complete before it");
    }
    bool scalar = event->type == YAML_SCALAR_EVENT;
    bool list = event->type == YAML_SEQUENCE_START_EVENT;
    const yaml_char_t *anchor = scalar ? event->data.scalar.anchor
                                : list ? event->data.sequence_start.anchor
                                       : event->data.mapping_start.anchor;
    const char *name = anchor ? text_format(p->scratch, "%s", anchor) : NULL;
    Doc *doc = NEW_WITH(p->arena, Doc,
                        scalar ? DOC_SCALAR
                        : list ? DOC_LIST
                               : DOC_MAP,
                        event_location(p), .weight = 1, .height = !scalar);
    if (!counted(p, doc, 1, depth))
        return NULL;
    if (scalar) {
        doc->text = text_copy(p->arena, (const char *)event->data.scalar.value, event->data.scalar.length);
        doc->plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
        if (strlen(doc->text) != event->data.scalar.length)
            return refuse(p, doc->where, "a text cannot hold a NUL character");
        if (strstr(doc->text, TEXT_UNDECODED))
            return refuse(p, doc->where, "this text is not UTF-8; save the file as UTF-8");
    } else if (!parse_members(p, doc,
                              list ? event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE
                                   : event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE,
                              depth)) {
        return NULL;
    }
    if (name)
        table_set_text(&p->anchors, name, doc);
    return doc;
}

static const Doc *parse_stream(YamlParser *p) {
    const Doc *root = NULL;
    while (advance(p)) {
        if (p->event.type == YAML_STREAM_END_EVENT)
            return root ? root : refuse(p, (Location){p->source}, "the file is empty");
        if (p->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const Doc *document = advance(p) ? parse_node(p, 0) : NULL;
        if (!document)
            return NULL;
        if (root && !doc_is_null(document))
            return refuse(p, document->where, "a second document starts here, but a file holds only one");
        root = doc_is_null(document) ? root : document;
    }
    return NULL;
}

static void delete_parser(void *resource) {
    YamlParser *p = resource;
    yaml_event_delete(&p->event);
    yaml_parser_delete(&p->parser);
}

const Doc *document_parse(Arena *arena, Diagnostics *diagnostics, const Source *source) {
    Arena *scratch = arena_create(arena);
    YamlParser *p = NEW_WITH(scratch, YamlParser, arena, scratch, diagnostics, source, .anchors = {.arena = scratch});
    const Doc *root = NULL;
    if (yaml_parser_initialize(&p->parser)) {
        arena_defer(scratch, delete_parser, p);
        yaml_parser_set_input_string(&p->parser, (const unsigned char *)source->text, (size_t)source->length);
        root = parse_stream(p);
    } else {
        report_failure(diagnostics, NOWHERE, "out of memory");
    }
    arena_destroy(scratch);
    return root;
}

bool doc_is_null(const Doc *doc) {
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL", NULL};
    return !doc || (doc->kind == DOC_SCALAR && doc->plain && text_find(spellings, doc->text) >= 0);
}

const Doc *doc_get(const Doc *map, const char *key) {
    for (int i = 0; map->kind == DOC_MAP && i < map->count; i++)
        if (text_equal(map->keys[i]->text, key))
            return map->items[i];
    return NULL;
}

/* Past any anchor and tag, and the opening quote or the header line of a block. */
static const char *content_start(const Doc *scalar, const char *at, const char *end) {
    while (at < end && (*at == '&' || *at == '!')) {
        at += strcspn(at, " \t\r\n");
        at += strspn(at, " \t\r\n");
    }
    if (at < end && !scalar->plain)
        at += *at == '|' || *at == '>' ? strcspn(at, "\n") : 1;
    return MIN(at, end);
}

/* Each visible character of the text is matched with its next appearance in the file. */
int *doc_offsets(Arena *arena, const Doc *scalar) {
    size_t length = strlen(scalar->text);
    const char *file = scalar->where.source->text;
    const char *end = file + scalar->where.offset + scalar->where.length;
    const char *at = content_start(scalar, file + scalar->where.offset, end);
    bool has_escapes = !scalar->plain && at > file && at[-1] == '"';
    int *offsets = NEW_ARRAY(arena, int, length + 1);
    for (size_t i = 0; i <= length; i++) {
        size_t reach = end - at < 256 ? (size_t)(end - at) : 256; /* an escaped character has no appearance */
        const char *found = isgraph((unsigned char)scalar->text[i]) || scalar->text[i] & 0x80
                                ? memchr(at, scalar->text[i], reach)
                                : NULL;
        if (has_escapes && isspace((unsigned char)scalar->text[i]) && end - at >= 2 && *at == '\\')
            found = at + 1;
        offsets[i] = (int)((found ? found : at) - file);
        at = found ? found + 1 : at;
    }
    return offsets;
}

const char *doc_text(Arena *arena, const Doc *doc) {
    if (doc->kind == DOC_SCALAR)
        return doc->text;
    Text text = {.arena = arena};
    for (int i = 0; i < doc->count; i++)
        text_add(&text, "%s%s", i ? ", " : "", doc_text(arena, doc->items[i]));
    return text_format(arena, "[%s]", text_string(&text));
}
