/* Reads a 7z's *recipe* for making an AES key from the password: a salt and a number of rounds of hashing. It
 * also counts the rounds, so that an archive cannot ask for unlimited work. */
#pragma once
#include "decode/sevenzip/block.h"

constexpr uint32_t PFS_7Z_METHOD_AES = 0x06f10701;
constexpr int PFS_7Z_AES_BLOCK = 16;

/* Two recipes that are equal byte for byte give the same key. */
typedef struct {
    uint8_t power; /* the password is hashed two to this power times */
    uint8_t salt_size;
    uint8_t salt[16];
} Pfs7zRecipe;

/* The last key that was made, which the blocks of one archive mostly share. Start with zeros. */
typedef struct {
    bool known;
    Pfs7zRecipe recipe;
    uint8_t bytes[32];
    uint64_t rounds; /* what all keys so far have cost */
} Pfs7zKey;

/* What the keys of one archive may cost together: 256 of the usual kind, which take a few seconds. */
constexpr uint64_t PFS_7Z_ROUNDS_MAX = UINT64_C(1) << 27;

/* Reads the properties of an AES coder. `vector` gets its PFS_7Z_AES_BLOCK initial bytes. */
[[nodiscard]] bool pfs_7z_read_recipe(Pfs7zCursor properties, Pfs7zRecipe *recipe, uint8_t *vector,
                                      GError **error);

/* 0 if the key is the salt and the password themselves. */
uint64_t pfs_7z_recipe_rounds(const Pfs7zRecipe *recipe);

/* Whether the key must be made anew for this recipe. If so, it takes the recipe and counts the cost. */
bool pfs_7z_key_change(Pfs7zKey *self, const Pfs7zRecipe *recipe);

/* Counts what the block's keys would cost after those before it, without making them. */
void pfs_7z_key_estimate(Pfs7zKey *self, const Pfs7zBlock *block);
