#include "decode/container/stored_member.h"

bool
pfs_field_number(const uint8_t *field, size_t width, unsigned base, uint64_t *value)
{
    size_t at = 0;
    while (at < width && field[at] == ' ')
        at++;
    for (*value = 0; at < width && (unsigned)g_ascii_xdigit_value((char)field[at]) < base; at++)
        *value = *value * base + g_ascii_xdigit_value((char)field[at]);
    while (at < width && field[at] == ' ')
        at++;
    return at == width;
}

bool
pfs_stored_member_add(PfsMember member, PfsInput *input, const char *what, PfsMemberSink *members,
                      GError **error)
{
    g_autoptr(GError) cut = nullptr;
    member.offset = input->offset;
    if (pfs_input_pass(input, member.size, what, &cut))
        return members->add(members, &member, error);
    member.size = pfs_input_remaining(input);
    member.damage = cut;
    return members->add(members, &member, error) && pfs_pass_on(error, &cut);
}
