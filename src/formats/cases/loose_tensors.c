// What each tensor near a model is, going by its name and its shape.
#include "formats/cases/loose.h"

#include <string.h>

// Of a larger folder, such as a calibration set, the rest is read only if some file is an output.
enum { FILES_SAMPLED = 16 };

typedef struct {
    Scope *scope;
    Loose *loose;
    const Graph *graph;
    Snippet *names[2]; // the words of each input's name, and of each output's
    bool passed_over;  // some file was not read
} Describer;

// Integers may be an image for a float input, but for a float output they are classes or labels.
static bool is_of_kind(const Tensor *tensor, const Tensor *wanted, Side side) {
    return side == SIDE_INPUTS || !wanted->type || !dtype_is_float(wanted->type) ||
           dtype_is_float(tensor->type) ||
           (wanted->type == DTYPE_BFLOAT16 && tensor->type == DTYPE_UINT16);
}

typedef struct {
    size_t count; // of the inputs, or outputs, that a tensor suits
    int value;    // the last of them
    bool of_kind; // some has its kind of number
    bool likely;  // some that it suits declares a rank, or it has the axes of a conv's output
    bool exactly; // some declares every size, or all but a batch that is 1 here
} Fit;

static Fit fit_of(const Graph *graph, Side side, const Tensor *tensor) {
    Ends ends = ends_of(graph, side);
    Fit fit = {.value = ABSENT};
    for (size_t i = 0; tensor->type && i < ends.count; i++) {
        const Tensor *wanted = &graph->values[ends.values[i]].declared;
        Shape single = wanted->shape;
        fit.of_kind |= is_of_kind(tensor, wanted, side);
        if (!is_of_kind(tensor, wanted, side) || !shape_compatible(&tensor->shape, &single))
            continue;
        single.dim[0] = single.dim[0] == UNKNOWN ? 1 : single.dim[0];
        fit.count++;
        fit.value = ends.values[i];
        fit.likely |= single.rank != UNKNOWN || tensor->shape.rank > 2;
        fit.exactly |= shape_equal(&tensor->shape, &single);
    }
    return fit;
}

bool loose_fits(const Graph *graph, Side side, const Tensor *tensor) {
    return fit_of(graph, side, tensor).count > 0;
}

// The position of the input or output whose name takes up most of the words, or ABSENT. A name
// such as "output" gives way to any other, and a bare number could be a position.
static int named_end(const Describer *describer, Side side, const char *words) {
    int found = ABSENT;
    size_t best = 0;
    for (size_t i = 0; i < ends_of(describer->graph, side).count; i++) {
        const char *name = describer->names[side][i].text;
        if (!name[strspn(name, " 0123456789")] || !strstr(words, name))
            continue;
        size_t score = strlen(name) + strlen(words_key(name, false).text) * strlen(words);
        if (score > best) {
            found = (int)i;
            best = score;
        }
    }
    return found;
}

static int end_called(const Graph *graph, Side side, const char *name) {
    Ends ends = ends_of(graph, side);
    for (size_t i = 0; i < ends.count; i++)
        if (text_equal(graph->values[ends.values[i]].name, name))
            return ends.values[i];
    return ABSENT;
}

// `label` is the name that the tensor has inside its file, or "".
static Role role_by_name(const Describer *describer, const char *place, const char *own,
                         const char *label) {
    Role role = {0};
    role_read(&role, place);
    role_read(&role, own);
    for (Side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++) {
        int end = named_end(describer, side, own);
        bool whole = end != ABSENT && text_equal(describer->names[side][end].text, own);
        if (end != ABSENT)
            role_add(&role, whole ? WEIGHT_USUAL : WEIGHT_HINT, side, whole);
        role.doubtful &= !whole;
        role.unrelated &= !whole;
    }
    for (Side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++)
        if (end_called(describer->graph, side, label) != ABSENT)
            return (Role){WEIGHT_FINAL, side, .sure = true};
    role.sure &= !role.doubtful;
    return role;
}

// Holds the role against the shape, which gives one where the name has none that fits. A word in a
// folder's name, as in golden/a.npy, may be meant for the folder as a whole.
static void settle_role(const Graph *graph, const char *own, LooseTensor *tensor) {
    Role *role = &tensor->role, in_own_name = {0};
    role_read(&in_own_name, own);
    tensor->unmarked = !in_own_name.weight;
    Fit fits[] = {fit_of(graph, SIDE_INPUTS, &tensor->declared),
                  fit_of(graph, SIDE_OUTPUTS, &tensor->declared)};
    const Fit *fit = &fits[role->side], *as_output = &fits[SIDE_OUTPUTS];
    bool firm = role->sure && (in_own_name.sure || role->weight == WEIGHT_FINAL);
    bool as_named = role->weight && (fit->count || (firm && !tensor->declared.type));
    tensor->fits = as_named;
    if (as_named || firm) {
        tensor->like_output = role->side == SIDE_OUTPUTS &&
                              (as_named || fit->of_kind || role->weight >= WEIGHT_PLAIN);
        if (!as_named && !fit->of_kind)
            role->weight = WEIGHT_NONE;
        return;
    }
    tensor->like_output = !role->unrelated && as_output->likely;
    tensor->fits = !role->doubtful && (fits[SIDE_INPUTS].count || as_output->exactly);
    if (tensor->fits)
        *role = (Role){WEIGHT_HINT, fits[SIDE_INPUTS].count ? SIDE_INPUTS : SIDE_OUTPUTS,
                       .sure = false};
    else if (!role->sure || !fit->of_kind)
        role->weight = WEIGHT_NONE;
}

// Takes out of `own` what tells a model's several inputs, or outputs, apart.
static void find_value(const Describer *describer, const char *label, Snippet *own,
                       LooseTensor *tensor) {
    Side side = tensor->role.side;
    Ends ends = ends_of(describer->graph, side);
    int end = named_end(describer, side, own->text);
    Snippet rest = *own;
    if (end != ABSENT)
        words_remove(&rest, describer->names[side][end].text);
    // With outputs called "output" and "aux", output_1 is the second.
    bool generic =
        end == ABSENT || text_equal(words_key(describer->names[side][end].text, false).text, " ");
    tensor->value = end_called(describer->graph, side, label);
    tensor->in_order = generic && ends.count > 1 && words_remove_number(own);
    if (!tensor->in_order)
        *own = rest;
    Fit fit = fit_of(describer->graph, side, &tensor->declared);
    if (tensor->value == ABSENT && !tensor->in_order)
        tensor->value = end != ABSENT ? ends.values[end] : fit.count == 1 ? fit.value : ABSENT;
    tensor->in_order |= tensor->array != NULL;
}

static bool add_tensor(Describer *describer, LooseTensor tensor, const char *label) {
    Scope *scope = describer->scope;
    const char *name = tensor.file->name, *stem = path_name(name);
    Snippet place = tensor.array ? words_of_path(name) : words_of(name, (size_t)(stem - name));
    Snippet own = tensor.array ? words_of(label, strlen(label)) : words_of_path(stem);
    tensor.role = role_by_name(describer, place.text, own.text, label);
    Snippet named = tensor.array ? words_join(words_of_path(stem).text, own.text) : own;
    settle_role(describer->graph, named.text, &tensor);
    find_value(describer, label, &own, &tensor);
    Snippet all = words_join(place.text, own.text);
    tensor.place = tensor.array ? name : text_format(scope, "%.*s", (int)(stem - name), name);
    tensor.kin = text_format(scope, "%s%s", own.text, strrchr(name, '.'));
    tensor.key = text_copy(scope, words_key(all.text, true).text);
    tensor.exact_key = text_copy(scope, words_key(all.text, false).text);
    tensor.place_key = text_copy(scope, words_key(place.text, true).text);
    return tensor.place && tensor.kin && tensor.key && tensor.exact_key && tensor.place_key &&
           PUSH(scope, describer->loose->items, describer->loose->count, tensor);
}

// Beside the model, an archive with both sides under the model's names is a standard layout.
static bool add_arrays(Describer *describer, const NearbyFile *file, const ArchivedArrays *arrays) {
    bool has[2] = {false, false};
    for (size_t i = 0; i < arrays->count; i++)
        for (Side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++)
            has[side] |= end_called(describer->graph, side, arrays->items[i].name) != ABSENT;
    if (has[SIDE_INPUTS] && has[SIDE_OUTPUTS] && !file->standard && !strchr(file->name, '/'))
        return true;
    for (size_t i = 0; i < arrays->count; i++) {
        if (!arrays->items[i].declared.type)
            continue;
        const char *name = text_copy(describer->scope, arrays->items[i].name);
        if (!name ||
            !add_tensor(describer, (LooseTensor){file, name, .declared = arrays->items[i].declared},
                        name))
            return false;
    }
    return true;
}

// A file that cannot be read keeps the role that its name gives it, so loading it names the cause.
static bool add_file(Describer *describer, const NearbyFile *file) {
    Scope scratch = scope_open(describer->scope->context);
    NamedTensor read;
    ArchivedArrays arrays;
    bool archive = has_extension(file->name, ".npz");
    if (archive || !tensor_file_read(&scratch, file->path, &read))
        read = (NamedTensor){"", tensor_declare(DTYPE_UNKNOWN, shape_unknown(UNKNOWN))};
    LooseTensor tensor = {file, .declared = tensor_declare(read.tensor.type, read.tensor.shape)};
    bool ok = archive && npz_list(&scratch, file->path, &arrays)
                  ? add_arrays(describer, file, &arrays)
                  : add_tensor(describer, tensor, read.name);
    scope_close(&scratch);
    return ok;
}

static bool add_files(Describer *describer, size_t sampled) {
    Loose *loose = describer->loose;
    const Nearby *nearby = loose->source->nearby;
    loose->count = 0;
    for (const NearbyFile *file = nearby->files; file < nearby->files + nearby->count; file++) {
        if (file->owner && !text_equal(file->owner, path_name(loose->source->file))) {
            *loose_use(loose, file) = FILE_OF_ANOTHER_MODEL;
            continue;
        }
        Role role = role_by_name(describer, " ", words_of_path(file->name).text, "");
        bool wanted = file->position < sampled || (role.weight && role.side == SIDE_OUTPUTS);
        describer->passed_over |= !wanted;
        if (wanted && !add_file(describer, file))
            return false;
    }
    return true;
}

bool loose_describe(Scope *scope, const Source *source, const IndexedModel *model, Loose *loose) {
    const Graph *graph = &model->graph;
    Describer describer = {scope, loose, graph, .passed_over = false};
    *loose =
        (Loose){source, model, .uses = scope_alloc(scope, source->nearby->count, sizeof(FileUse))};
    for (Side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++) {
        Ends ends = ends_of(graph, side);
        describer.names[side] = scope_alloc(scope, ends.count, sizeof(Snippet));
        if (!describer.names[side])
            return false;
        for (size_t i = 0; i < ends.count; i++) {
            const char *name = graph->values[ends.values[i]].name;
            describer.names[side][i] = words_of(name, strlen(name));
        }
    }
    if (!loose->uses || !add_files(&describer, FILES_SAMPLED))
        return false;
    for (size_t i = 0; describer.passed_over && i < loose->count; i++)
        if (loose->items[i].role.weight && loose->items[i].role.side == SIDE_OUTPUTS)
            return add_files(&describer, SIZE_MAX);
    return true;
}
