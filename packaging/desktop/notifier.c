#include "packaging/desktop/notifier.h"

#include "fs/tree/names.h"

constexpr int PATIENCE_MS = 5000;

static GVariant *
call(GDBusConnection *bus, const char *method, GVariant *arguments, const char *reply_type)
{
    return g_dbus_connection_call_sync(bus, PFS_NOTIFICATIONS, "/org/freedesktop/Notifications",
                                       PFS_NOTIFICATIONS, method, arguments, G_VARIANT_TYPE(reply_type),
                                       G_DBUS_CALL_FLAGS_NONE, PATIENCE_MS, nullptr, nullptr);
}

static char *
compose_body(const char *const *lines, bool markup)
{
    GString *body = g_string_new(nullptr);
    for (const char *const *line = lines; *line != nullptr; line++) {
        g_autofree char *text = pfs_name_printable(*line);
        g_autofree char *escaped = markup ? g_markup_escape_text(text, -1) : nullptr;
        g_string_append_printf(body, "%s%s", line > lines ? "\n" : "", markup ? escaped : text);
    }
    return g_string_free(body, false);
}

uint32_t
pfs_notify(GDBusConnection *bus, uint32_t replaces, const char *summary, const char *const *lines,
           const char *const *buttons)
{
    g_autoptr(GVariant) abilities = call(bus, "GetCapabilities", nullptr, "(as)");
    if (abilities == nullptr)
        return 0;
    g_autofree const char **names = nullptr;
    g_variant_get(abilities, "(^a&s)", &names);
    g_autofree char *body = compose_body(lines, g_strv_contains(names, "body-markup"));
    g_autoptr(GStrvBuilder) pairs = g_strv_builder_new();
    for (; buttons != nullptr && *buttons != nullptr; buttons++)
        g_strv_builder_add_many(pairs, *buttons, *buttons, nullptr);
    g_auto(GStrv) actions = g_strv_builder_end(pairs);
    g_autoptr(GVariant) reply = call(bus, "Notify",
                                     g_variant_new("(susss^asa{sv}i)", "plainfs", replaces,
                                                   "package-x-generic", summary, body, actions, nullptr, -1),
                                     "(u)");
    uint32_t number = 0;
    if (reply != nullptr)
        g_variant_get(reply, "(u)", &number);
    return number;
}

void
pfs_notify_close(GDBusConnection *bus, uint32_t number)
{
    if (number == 0)
        return;
    [[maybe_unused]] g_autoptr(GVariant) reply =
        call(bus, "CloseNotification", g_variant_new("(u)", number), "()");
}
