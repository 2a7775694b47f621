/* Desktop notifications, over the session bus. Without a notification server they do nothing. */
#pragma once
#include <gio/gio.h>
#include <stdint.h>

#define PFS_NOTIFICATIONS "org.freedesktop.Notifications"

/* Shows a notification, in place of the one numbered `replaces` unless that is 0. Returns its number, or 0.
 * `lines` are shown as text, whatever bytes they hold. `buttons` ends with nullptr, or is nullptr. Each
 * button's text is its action too. */
uint32_t pfs_notify(GDBusConnection *bus, uint32_t replaces, const char *summary, const char *const *lines,
                    const char *const *buttons);

void pfs_notify_close(GDBusConnection *bus, uint32_t number);
