#include "packaging/desktop/notifier.h"

#include "fs/tree/names.h"

#define PATIENCE_MS 5000

static GVariant *
call(GDBusConnection *bus, const char *method, GVariant *arguments, const char *reply_type)
{
    return g_dbus_connection_call_sync(bus, PFS_NOTIFICATIONS, "/org/freedesktop/Notifications",
                                       PFS_NOTIFICATIONS, method, arguments, G_VARIANT_TYPE(reply_type),
                                       G_DBUS_CALL_FLAGS_NONE, PATIENCE_MS, NULL, NULL);
}

static char *
compose_body(const char *const *lines, bool markup)
{
    GString *body = g_string_new(NULL);
    for (const char *const *line = lines; *line != NULL; line++) {
        g_autofree char *text = pfs_name_printable(*line);
        g_autofree char *escaped = markup ? g_markup_escape_text(text, -1) : NULL;
        g_string_append_printf(body, "%s%s", line > lines ? "\n" : "", markup ? escaped : text);
    }
    return g_string_free(body, false);
}

uint32_t
pfs_notify(GDBusConnection *bus, uint32_t replaces, const char *summary, const char *const *lines,
           const char *const *buttons)
{
    g_autoptr(GVariant) abilities = call(bus, "GetCapabilities", NULL, "(as)");
    if (abilities == NULL)
        return 0;
    g_autofree const char **names = NULL;
    g_variant_get(abilities, "(^a&s)", &names);
    g_autofree char *body = compose_body(lines, g_strv_contains(names, "body-markup"));
    g_autoptr(GStrvBuilder) pairs = g_strv_builder_new();
    for (; buttons != NULL && *buttons != NULL; buttons++)
        g_strv_builder_add_many(pairs, *buttons, *buttons, NULL);
    g_auto(GStrv) actions = g_strv_builder_end(pairs);
    g_autoptr(GVariant) reply = call(bus, "Notify",
                                     g_variant_new("(susss^asa{sv}i)", "plainfs", replaces,
                                                   "package-x-generic", summary, body, actions, NULL, -1),
                                     "(u)");
    uint32_t number = 0;
    if (reply != NULL)
        g_variant_get(reply, "(u)", &number);
    return number;
}

void
pfs_notify_close(GDBusConnection *bus, uint32_t number)
{
    if (number == 0)
        return;
    G_GNUC_UNUSED g_autoptr(GVariant) reply =
        call(bus, "CloseNotification", g_variant_new("(u)", number), "()");
}
