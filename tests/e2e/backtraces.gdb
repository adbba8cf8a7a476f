# Commands that print the addresses of gdb's backtrace, one line for each stop.
set pagination off
set confirm off
set debuginfod enabled off
set startup-with-shell off
set backtrace past-main on
handle SIGUSR1 SIGUSR2 nostop noprint pass

python
def print_backtrace():
    addresses = []
    frame = gdb.newest_frame()
    while frame:
        # These two kinds are made up from debug information, and are not on the stack.
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            addresses.append(hex(frame.pc()))
        # Nothing tells gdb that the dynamic linker starts here, and it would go on into argv.
        place = gdb.execute(f"info symbol {frame.pc()}", to_string=True)
        frame = None if place.startswith("_dl_start_user") else frame.older()
    print("backtrace", *addresses)

def at_each_call(name):
    gdb.execute(f"catch syscall {name}")
    gdb.execute("run")
    while gdb.selected_inferior().pid:
        print_backtrace()
        gdb.execute("continue")

def at_each_instruction(function):
    gdb.execute("handle SIGUSR1 stop")
    gdb.execute(f"tbreak *{function}")
    gdb.execute("run")
    end = gdb.newest_frame().older().pc()
    while gdb.newest_frame().pc() != end:
        gdb.execute("stepi", to_string=True)
        print_backtrace()
    gdb.execute("kill")
end
