"""A script that runs a command under Landlock and seccomp, and ends all that it leaves behind.

    python confine.py [NAME=VALUE ...] -- COMMAND ...

    read=PATH, list=PATH, write=PATH   what the command may do beneath PATH
    landlock=1                         enforce those
    offline=1                          refuse sockets and System V IPC
    user=ID                            for root: become this user
    processes=N, filesize=N            resource limits
    parent=PID                         end everything when this process dies

It starts once for each command, so it imports little. The numbers are those of the kernel's
`linux/landlock.h`, `linux/seccomp.h`, `linux/prctl.h` and system call tables.
"""

import ctypes
import os
import resource
import signal
import struct
import sys

LINUX = sys.platform == "linux"
SETUP_FAILED = 125

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
TRUNCATE, IOCTL_DEVICE = 1 << 14, 1 << 15
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEVICE
RIGHTS = {"read": EXECUTE | READ_FILE | READ_DIR, "list": READ_DIR, "write": (1 << 16) - 1}
RIGHT_COUNT_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}
SCOPE_ABSTRACT_SOCKETS, SCOPE_SIGNALS = 1, 2

PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_SECUREBITS = 1, 22, 28
PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS, PR_CAP_AMBIENT = 36, 38, 47
CAP_DAC_READ_SEARCH = 2

# By machine: the audit architecture, socketpair, and then socket, shmget, semget, msgget, shmat,
# add_key, request_key, keyctl, open_by_handle_at and io_uring_setup, which are refused.
SYSTEM_CALLS = {
    "x86_64": (0xC000003E, 53, (41, 29, 64, 68, 30, 248, 249, 250, 304, 425)),
    "aarch64": (0xC00000B7, 199, (198, 194, 190, 186, 196, 217, 218, 219, 265, 425)),
}

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes) -> int:
    result: int = getattr(libc, function)(
        *(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    )
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(option: int, first: int, second: int | bytes = 0) -> None:
    call("prctl", option, first, second, 0, 0)


def landlock_version() -> int:
    """0 where there is no Landlock."""
    try:
        return call("syscall", 444, 0, 0, 1) if LINUX else 0
    except OSError:
        return 0


def restrict_files(rules: list[tuple[str, str]], offline: bool) -> None:
    version = landlock_version()
    handled = (1 << RIGHT_COUNT_BY_VERSION.get(version, 16)) - 1
    scopes = SCOPE_SIGNALS | SCOPE_ABSTRACT_SOCKETS * offline if version >= 6 else 0
    ruleset = call("syscall", 444, struct.pack("QQQ", handled, 0, scopes), 24, 0)
    for kind, path in rules:
        try:
            target = os.open(path, os.O_PATH)
        except OSError:
            continue  # What cannot be reached needs no rule.
        rights = RIGHTS[kind] & handled & (-1 if os.path.isdir(path) else FILE_RIGHTS)
        call("syscall", 445, ruleset, 1, struct.pack("=Qi", rights, target), 0)
        os.close(target)
    call("syscall", 446, ruleset, 0)


def refuse_sockets() -> None:
    """Landlock alone would leave UDP and the Unix sockets of daemons such as Docker's open."""
    architecture, socketpair, refused = SYSTEM_CALLS[os.uname().machine]
    load, mask, if_equal, if_at_least, answer = 0x20, 0x54, 0x15, 0x35, 0x06
    allow, deny = (answer, 0, 0, 0x7FFF0000), (answer, 0, 0, 0x00050000 | 13)  # EACCES
    steps = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), deny]
    steps += [(load, 0, 0, 0), (if_at_least, 0, 1, 0x40000000), deny]  # The x32 calls.
    for number in refused:
        steps += [(if_equal, 0, 1, number), deny]
    # A pair of datagram sockets could be pointed at any address; other pairs cannot.
    steps += [(if_equal, 1, 0, socketpair), allow, (load, 0, 0, 24), (mask, 0, 0, 0xF)]
    steps += [(if_equal, 2, 0, 1), (if_equal, 1, 0, 5), deny, allow]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl(PR_SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(code)))


def give_up_root(user: int | None) -> None:
    """Another user keeps the right to read, since the toolchain may lie in root's home."""
    no_root, no_setuid_fixup = 0b11, 0b1100
    prctl(PR_SET_SECUREBITS, no_root | no_setuid_fixup)
    kept = 0
    if user is not None:
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)
        kept = 1 << CAP_DAC_READ_SEARCH
    call("capset", struct.pack("Ii", 0x20080522, 0), struct.pack("6I", kept, kept, kept, 0, 0, 0))
    if kept:
        prctl(PR_CAP_AMBIENT, 2, CAP_DAC_READ_SEARCH)


def confine(options: list[tuple[str, str]]) -> None:
    given = dict(options)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for name, limit in ("processes", resource.RLIMIT_NPROC), ("filesize", resource.RLIMIT_FSIZE):
        if name in given:
            hard = resource.getrlimit(limit)[1]
            value = int(given[name]) if hard < 0 else min(hard, int(given[name]))
            resource.setrlimit(limit, (value, value))
    if "landlock" not in given:
        return
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    restrict_files([option for option in options if option[0] in RIGHTS], "offline" in given)
    if os.geteuid() == 0:
        give_up_root(int(given["user"]) if "user" in given else None)
    if "offline" in given:
        refuse_sockets()


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if LINUX else ()):
        try:
            with open(f"/proc/{name}/stat", "rb") as facts:
                if int(facts.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue  # It ended as we looked.
    return found


def kill_group(leader: int) -> None:
    for kill in (os.killpg, os.kill):
        try:
            kill(leader, signal.SIGKILL)
        except (ProcessLookupError, PermissionError):
            continue


def supervise(command: int) -> int:
    """Wait for the command, or for SIGTERM. Orphans become our children, so none can get away."""
    signal.signal(signal.SIGTERM, lambda *_: kill_group(command))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    while (ended := os.wait())[0] != command:
        pass
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    code = os.waitstatus_to_exitcode(ended[1])
    status = code if code >= 0 else 128 - code
    kill_group(command)
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for orphan in children():
                    kill_group(orphan)
    except ChildProcessError:
        return status


def main() -> int:
    divide = sys.argv.index("--")
    options = [option.partition("=")[::2] for option in sys.argv[1:divide]]
    argv = sys.argv[divide + 1 :]
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    if LINUX:
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != int(dict(options)["parent"]):
        return SETUP_FAILED  # It died before we could ask to be told.
    if command := os.fork():
        return supervise(command)
    try:
        os.setsid()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        confine(options)
        os.execvp(argv[0], argv)
    except (OSError, KeyError) as error:
        print(f"cannot start {argv[0]}: {error}", file=sys.stderr, flush=True)
        os._exit(SETUP_FAILED)


if __name__ == "__main__":
    os._exit(main())
