#include "decode/sevenzip/key.h"

#include <string.h>

enum {
    POWER_MASK = 0x3f,
    POWER_UNHASHED = 0x3f,
    POWER_MAX = 24, /* 7-Zip writes 19, and reads no more than this */
    HAS_VECTOR = 0x40,
    HAS_SALT = 0x80,
};

bool
pfs_7z_read_recipe(Pfs7zCursor properties, Pfs7zRecipe *recipe, uint8_t *vector, GError **error)
{
    unsigned flags = pfs_7z_fixed(&properties, 1);
    unsigned sizes = (flags & (HAS_SALT | HAS_VECTOR)) != 0 ? pfs_7z_fixed(&properties, 1) : 0;
    Pfs7zCursor salt = pfs_7z_take(&properties, ((flags & HAS_SALT) != 0) + (sizes >> 4));
    Pfs7zCursor initial = pfs_7z_take(&properties, ((flags & HAS_VECTOR) != 0) + (sizes & 0x0f));
    if (properties.overrun)
        return pfs_7z_unsupported(error, "these settings for AES");
    *recipe = (Pfs7zRecipe){.power = flags & POWER_MASK, .salt_size = salt.left};
    memcpy(recipe->salt, salt.next, salt.left);
    memset(vector, 0, PFS_7Z_AES_BLOCK);
    memcpy(vector, initial.next, initial.left);
    return recipe->power <= POWER_MAX || recipe->power == POWER_UNHASHED ||
           pfs_judge(error, PFS_UNREADABLE_LIMIT, "the 7z's key takes 2^%u rounds, and the limit is 2^%u",
                     recipe->power, POWER_MAX);
}

uint64_t
pfs_7z_recipe_rounds(const Pfs7zRecipe *recipe)
{
    return recipe->power == POWER_UNHASHED ? 0 : UINT64_C(1) << recipe->power;
}

bool
pfs_7z_key_change(Pfs7zKey *self, const Pfs7zRecipe *recipe)
{
    if (self->known && memcmp(&self->recipe, recipe, sizeof *recipe) == 0)
        return false;
    self->known = true;
    self->recipe = *recipe;
    self->rounds += pfs_7z_recipe_rounds(recipe);
    return true;
}

/* Coders may open in another order than that of the list, so each of a block with several keys counts. */
void
pfs_7z_key_estimate(Pfs7zKey *self, const Pfs7zBlock *block)
{
    unsigned keys = 0;
    bool mixed = false;
    uint64_t rounds = 0;
    for (unsigned i = 0; i < block->coder_count; i++) {
        const Pfs7zCoder *coder = &block->coders[i];
        Pfs7zRecipe recipe;
        uint8_t vector[PFS_7Z_AES_BLOCK];
        if (coder->method != PFS_7Z_METHOD_AES ||
            !pfs_7z_read_recipe(coder->properties, &recipe, vector, nullptr))
            continue;
        mixed |= pfs_7z_key_change(self, &recipe) && keys > 0;
        rounds += pfs_7z_recipe_rounds(&recipe);
        keys++;
    }
    self->rounds += mixed ? rounds : 0;
}
