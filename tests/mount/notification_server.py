"""A desktop's notification server, for the tests. It prints each call as JSON.

A line "NUMBER ACTION" on its input presses that button. Its arguments are its capabilities.
"""
import itertools
import json
import sys

from gi.repository import Gio, GLib

NAME, PATH = "org.freedesktop.Notifications", "/org/freedesktop/Notifications"
METHODS = {"GetCapabilities": ([], ["as"]), "CloseNotification": (["u"], []),
           "Notify": (["s", "u", "s", "s", "s", "as", "a{sv}", "i"], ["u"])}
numbers = itertools.count(1)


def report(**event):
    print(json.dumps(event), flush=True)


def answer(_bus, _sender, _path, _interface, method, arguments, call):
    if method == "GetCapabilities":
        call.return_value(GLib.Variant("(as)", [sys.argv[1:]]))
    elif method == "Notify":
        _, replaces, _, summary, body, actions, _, _ = arguments.unpack()
        number = replaces or next(numbers)
        call.return_value(GLib.Variant("(u)", [number]))
        report(number=number, summary=summary, body=body, actions=actions)
    else:
        call.return_value(None)
        report(closed=arguments[0])


def press_button(*_):
    number, action = sys.stdin.readline().strip().split(" ", 1)
    bus.emit_signal(None, PATH, NAME, "ActionInvoked", GLib.Variant("(us)", [int(number), action]))
    return True


def describe(method, inputs, outputs):
    arguments = [f"<arg type='{kind}' direction='{direction}'/>"
                 for direction, kinds in (("in", inputs), ("out", outputs)) for kind in kinds]
    return f"<method name='{method}'>{''.join(arguments)}</method>"


methods = "".join(describe(method, *types) for method, types in METHODS.items())
node = Gio.DBusNodeInfo.new_for_xml(f"<node><interface name='{NAME}'>{methods}</interface></node>")
bus = Gio.bus_get_sync(Gio.BusType.SESSION)
bus.register_object(PATH, node.interfaces[0], answer)
Gio.bus_own_name_on_connection(bus, NAME, Gio.BusNameOwnerFlags.NONE, lambda *_: report(ready=True))
GLib.io_add_watch(sys.stdin, GLib.PRIORITY_DEFAULT, GLib.IO_IN, press_button)
GLib.MainLoop().run()
