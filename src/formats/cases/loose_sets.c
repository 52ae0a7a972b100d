// Which loose tensors make a data set, and whose it is.
#include "formats/cases/loose.h"

#include <string.h>

// Each model of a folder may read the others, so their number is bounded. Past it, only names tell
// whose a file is.
enum { MOST_RIVALS = 16 };

// Bounds the comparisons of names that are not equal; past it, such files are reported as unused.
static const double MOST_COMPARISONS = 1e6;

// The inputs of one run, or its outputs.
typedef struct {
    Side side;
    const char *key;
    size_t count;
    LooseTensor **items;
    bool fits, paired;
    int same_key; // an earlier bundle of inputs with this key, or ABSENT
} Bundle;

typedef struct {
    Scope *scope, scratch;
    Loose *loose;
    bool inputs_only;
    DataSets *sets;
    size_t count;
    Bundle *bundles;
    NameMap inputs; // by key, the last bundle
    size_t rival_count;
    Graph *rivals; // the folder's other models, once they are needed
} Pairing;

// Counts each place's tensors of one side.
static bool count_places(Pairing *pairing, Side side, NameMap *counts) {
    for (size_t i = 0; i < pairing->loose->count; i++) {
        const LooseTensor *tensor = &pairing->loose->items[i];
        if (tensor->role.weight && tensor->role.side == side &&
            !name_map_put(&pairing->scratch, counts, tensor->place,
                          (int)max_i64(name_map_get(counts, tensor->place), 0) + 1))
            return false;
    }
    return true;
}

static Bundle *bundle_called(Pairing *pairing, NameMap *bundles, const char *id, Bundle first) {
    int index = id ? name_map_get(bundles, id) : ABSENT;
    if (index != ABSENT)
        return &pairing->bundles[index];
    Bundle *added = APPEND(&pairing->scratch, pairing->bundles, pairing->count);
    if (!added)
        return NULL;
    *added = first;
    index = (int)pairing->count - 1;
    added->same_key = name_map_get(&pairing->inputs, first.key);
    bool ok = (!id || name_map_put(&pairing->scratch, bundles, id, index)) &&
              (first.side == SIDE_OUTPUTS ||
               name_map_put(&pairing->scratch, &pairing->inputs, first.key, index));
    return ok ? added : NULL;
}

// Several tensors go together if their names are alike, or if a place has just as many as needed.
static bool make_bundles(Pairing *pairing, Side side) {
    size_t wanted = ends_of(&pairing->loose->model->graph, side).count;
    NameMap counts = {0}, bundles = {0};
    if (!count_places(pairing, side, &counts))
        return false;
    for (size_t i = 0; i < pairing->loose->count; i++) {
        LooseTensor *tensor = &pairing->loose->items[i];
        if (!tensor->role.weight || tensor->role.side != side)
            continue;
        bool whole = (size_t)name_map_get(&counts, tensor->place) == wanted;
        const char *id = wanted < 2 ? NULL
                                    : text_format(&pairing->scratch, "%s/%s", tensor->place,
                                                  whole ? "" : tensor->kin);
        Bundle *bundle = wanted < 2 || id ? bundle_called(pairing, &bundles, id,
                                                          (Bundle){side, tensor->key, .fits = true})
                                          : NULL;
        LooseTensor **added =
            bundle ? scope_append(&pairing->scratch, &bundle->items, &bundle->count, sizeof(void *))
                   : NULL;
        if (!added)
            return false;
        *added = tensor;
        bundle->fits &= tensor->fits;
        if (!text_equal(bundle->key, tensor->key))
            bundle->key = tensor->place_key;
    }
    return true;
}

// The order of the alphabet is not that of a model's tensors.
static bool is_plain(const Bundle *bundle) {
    size_t unplaced = 0;
    for (size_t i = 0; i < bundle->count; i++)
        unplaced += bundle->items[i]->value == ABSENT && !bundle->items[i]->in_order;
    return unplaced < 2;
}

static int closeness(const LooseTensor *a, const LooseTensor *b) {
    bool same_format = text_equal(strrchr(a->file->name, '.'), strrchr(b->file->name, '.'));
    return 8 * text_equal(a->place, b->place) + 4 * text_equal(a->exact_key, b->exact_key) +
           2 * a->role.sure + same_format;
}

// The closest inputs of the same key; NULL if there are none, or two.
static Bundle *namesake_of(const Pairing *pairing, const Bundle *outputs) {
    Bundle *best = NULL;
    int highest = -1;
    for (int at = name_map_get(&pairing->inputs, outputs->key); at != ABSENT;
         at = pairing->bundles[at].same_key) {
        Bundle *inputs = &pairing->bundles[at];
        int score = closeness(*inputs->items, *outputs->items);
        if (score >= highest && text_equal(inputs->key, outputs->key)) {
            best = score > highest ? inputs : NULL;
            highest = score;
        }
    }
    return best;
}

// As cat.npy and expected.npy do, or a.npy and b.npy, but not input_1.npy and output_2.npy.
static bool may_go_together(const Bundle *a, const Bundle *b) {
    const LooseTensor *first = a->items[0], *second = b->items[0];
    return a->side != b->side && !a->paired && !b->paired && a->fits && b->fits &&
           (words_within(a->key, b->key) || words_within(b->key, a->key) ||
            (first->unmarked && second->unmarked && text_equal(first->place, second->place)));
}

// The one that is left for it: in its own place, or else anywhere.
static Bundle *only_partner_of(const Pairing *pairing, const Bundle *bundle) {
    Bundle *found[2] = {NULL, NULL};
    size_t counts[2] = {0, 0};
    for (Bundle *other = pairing->bundles; other < pairing->bundles + pairing->count; other++)
        if (may_go_together(bundle, other)) {
            bool near = text_equal(bundle->items[0]->place, other->items[0]->place);
            found[near] = other;
            counts[near]++;
        }
    bool near = counts[true] > 0;
    return counts[near] == 1 ? found[near] : NULL;
}

// One that cannot be read has its own case, and no claim.
static bool read_rivals(Pairing *pairing) {
    const Source *source = pairing->loose->source;
    const Strings *models = &source->nearby->models;
    if (pairing->rivals)
        return true;
    pairing->rivals = scope_alloc(&pairing->scratch, MOST_RIVALS, sizeof(Graph));
    for (size_t i = 0; pairing->rivals && models->count <= MOST_RIVALS && i < models->count; i++)
        if (!text_equal(path_name(models->items[i]), path_name(source->file)))
            pairing->rival_count += onnx_read_model(&pairing->scratch, models->items[i],
                                                    &pairing->rivals[pairing->rival_count]);
    return pairing->rivals != NULL;
}

static bool bundle_fits(const Graph *graph, const Bundle *bundle) {
    for (size_t i = 0; i < bundle->count; i++)
        if (!loose_fits(graph, bundle->side, &bundle->items[i]->declared))
            return false;
    return bundle->side == SIDE_OUTPUTS || bundle->count == graph->input_count;
}

static bool is_main_model(const char *path) {
    return text_equal(path_name(path), MAIN_MODEL);
}

// Among several models, data that none is named in goes to the one that it fits. If it fits
// several, it goes to model.onnx, and to any that the user has named.
static bool find_use(Pairing *pairing, const Bundle *inputs, const Bundle *outputs, FileUse *use) {
    const Source *source = pairing->loose->source;
    const Strings *models = &source->nearby->models;
    bool fits = inputs->fits && outputs->fits,
         preferred = source->named || is_main_model(source->file);
    *use = inputs->fits || outputs->fits ? FILE_USED : FILE_UNUSED;
    if (models->count < 2 || outputs->items[0]->file->owner || (fits && preferred))
        return true;
    if (!read_rivals(pairing))
        return false;
    bool contested = models->count > MOST_RIVALS, yields = false;
    for (const Graph *rival = pairing->rivals; rival < pairing->rivals + pairing->rival_count;
         rival++)
        if (bundle_fits(rival, inputs) && bundle_fits(rival, outputs)) {
            contested = true;
            yields |= !fits || is_main_model(rival->file);
        }
    *use = yields ? FILE_OF_ANOTHER_MODEL : contested || !(fits || preferred) ? FILE_UNUSED : *use;
    return true;
}

static bool add_pieces(Scope *scope, const Bundle *bundle, DataSet *set) {
    for (size_t i = 0; i < bundle->count; i++) {
        const LooseTensor *tensor = bundle->items[i];
        if (!PUSH(scope, set->pieces, set->piece_count,
                  (Piece){bundle->side, tensor->file->path, tensor->array, tensor->value}))
            return false;
    }
    return true;
}

static bool add_set(Pairing *pairing, const Bundle *inputs, const Bundle *outputs) {
    Scope *scope = pairing->scope;
    const LooseTensor *first = outputs->items[0];
    bool again = first->array && *loose_use(pairing->loose, first->file) == FILE_USED;
    const char *name =
        again ? text_format(scope, "%s/%s", first->file->name, first->array) : first->file->name;
    DataSet set = {DATA_IN_PIECES, name, .path = first->file->path};
    return name && add_pieces(scope, inputs, &set) && add_pieces(scope, outputs, &set) &&
           PUSH(scope, pairing->sets->items, pairing->sets->count, set);
}

static void mark(const Loose *loose, const Bundle *bundle, FileUse use) {
    for (size_t i = 0; i < bundle->count; i++) {
        FileUse *marked = loose_use(loose, bundle->items[i]->file);
        *marked = *marked == FILE_UNUSED ? use : *marked;
        bundle->items[i]->like_output |= bundle->side == SIDE_OUTPUTS;
    }
}

static bool pair(Pairing *pairing, Bundle *inputs, Bundle *outputs) {
    FileUse use = FILE_UNUSED;
    inputs->paired = outputs->paired = true;
    bool standard = inputs->items[0]->file->standard && outputs->items[0]->file->standard;
    if (standard || (pairing->inputs_only && !inputs->fits))
        return true;
    if ((is_plain(inputs) && is_plain(outputs) && !find_use(pairing, inputs, outputs, &use)) ||
        (use == FILE_USED && !add_set(pairing, inputs, outputs)))
        return false;
    mark(pairing->loose, inputs, use);
    mark(pairing->loose, outputs, use);
    return true;
}

static bool pair_all(Pairing *pairing) {
    Bundle *end = pairing->bundles + pairing->count;
    double unpaired = 0;
    for (Bundle *outputs = pairing->bundles; outputs < end; outputs++) {
        Bundle *inputs = outputs->side == SIDE_OUTPUTS ? namesake_of(pairing, outputs) : NULL;
        unpaired += outputs->side == SIDE_OUTPUTS && !inputs;
        if (inputs && !pair(pairing, inputs, outputs))
            return false;
    }
    if (unpaired * (double)pairing->count > MOST_COMPARISONS)
        return true;
    for (Bundle *outputs = pairing->bundles; outputs < end; outputs++) {
        Bundle *inputs = outputs->side == SIDE_OUTPUTS && !outputs->paired
                             ? only_partner_of(pairing, outputs)
                             : NULL;
        if (inputs && only_partner_of(pairing, inputs) == outputs &&
            !pair(pairing, inputs, outputs))
            return false;
    }
    return true;
}

// An output that has found no inputs here, and that only another model could give, is that one's.
static bool yield_to_rivals(Pairing *pairing) {
    for (size_t i = 0; i < pairing->count; i++) {
        const Bundle *bundle = &pairing->bundles[i];
        if (bundle->side == SIDE_INPUTS || bundle->paired || bundle->fits ||
            bundle->items[0]->file->owner)
            continue;
        if (!read_rivals(pairing))
            return false;
        for (size_t j = 0; j < pairing->rival_count; j++)
            if (bundle_fits(&pairing->rivals[j], bundle))
                mark(pairing->loose, bundle, FILE_OF_ANOTHER_MODEL);
    }
    return true;
}

bool loose_add_sets(Scope *scope, Loose *loose, bool inputs_only, DataSets *sets) {
    Pairing pairing = {scope, scope_open(scope->context), loose, inputs_only, .sets = sets};
    bool ok = make_bundles(&pairing, SIDE_INPUTS) && make_bundles(&pairing, SIDE_OUTPUTS) &&
              (!pairing.count || (pair_all(&pairing) && yield_to_rivals(&pairing)));
    scope_close(&pairing.scratch);
    return ok;
}
