#include "formats/cases/surroundings.h"

#include "formats/data_file.h"

const Entry *main_model(const Folder *folder) {
    return folder_find(folder, ENTRY_MODEL, folder->counts[ENTRY_MODEL] == 1 ? NULL : MAIN_MODEL);
}

static bool has_shared_archive(const Folder *folder) {
    for (size_t i = 0; folder->counts[ENTRY_ARCHIVE] && i < folder->count; i++)
        if (folder->entries[i].kind == ENTRY_ARCHIVE &&
            !folder_owner_of(folder, &folder->entries[i]))
            return true;
    return false;
}

bool look_around(Scope *scope, const char *path, const Strings *excluded, Surroundings *around) {
    const Folder *folder = &around->folder;
    *around = (Surroundings){.path = path};
    if (!folder_list(scope, path, &around->folder) ||
        !nearby_gather(scope, folder, excluded, &around->nearby))
        return false;
    around->shared_archive = has_shared_archive(folder);
    around->has_data =
        folder->counts[ENTRY_DATA_SET] || folder_has_tensors(folder) || around->shared_archive;
    around->claimer = around->has_data ? main_model(folder) : NULL;
    return true;
}

Source model_in(const Surroundings *around, const char *file) {
    bool claims = around->claimer && text_equal(around->claimer->name, path_name(file));
    const Entry *own = claims ? NULL : folder_archive_of(&around->folder, file);
    return (Source){.kind = SOURCE_MODEL,
                    .path = file,
                    .file = file,
                    .folder = own ? around->path : NULL,
                    .archive = own ? own->path : NULL,
                    .nearby = around->nearby};
}
