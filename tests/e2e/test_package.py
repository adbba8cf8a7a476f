"""What is installed works away from the checkout."""

import gzip

import pytest

from harness import BUILD, ROOT, run

# Needs a library written in D, the kernel's types and the routines that clauses call.
PROGRAM = 'BEGIN { trace(strjoin(curpsinfo->pr_fname, "!")); exit(ENOENT); }'
LIBRARIES = {
    "libc6",
    "libdw1",
    "libelf1",
    "libmnl0",
    "libpcap0.8",
    "libzstd1",
    "libzydis4.0",
    "zlib1g",
}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", directory).succeeded()
    (archive,) = directory.glob("*.deb")
    run("dpkg-deb", "--extract", archive, directory / "root").clean()
    return archive, directory / "root"


def run_without_the_checkout(*argv):
    hide = 'mount -t tmpfs none "$0" && exec "$@"'
    return run("unshare", "--mount", "sh", "-c", hide, ROOT, *argv, cwd="/")


def assert_works_without_the_checkout(program):
    result = run_without_the_checkout(program, "-qn", PROGRAM)
    assert (result.status, result.out.strip(), result.err) == (2, "dtrace!", "")


def test_packaged_dtrace_works(package):
    assert_works_without_the_checkout(package[1] / "usr/sbin/dtrace")


def test_packaged_unstir_works(package):
    root = package[1]
    assert "Providers" in run(root / "usr/bin/unstir", "doctor").clean().out
    assert (root / "usr/share/man/man1/unstir.1.gz").is_file()


def test_packaged_recorder_works(package, tmp_path):
    unstir, dtrace = package[1] / "usr/bin/unstir", package[1] / "usr/sbin/dtrace"
    recording = tmp_path / "recording"
    recorded = run_without_the_checkout(unstir, "record", "-o", recording, "--", "date", "+%N")
    assert recorded.succeeded().out.strip().isdigit()
    assert run_without_the_checkout(unstir, "replay", recording).clean().out == recorded.out
    script = 'syscall::write:entry { printf("[%s]", copyinstr(arg1, arg2)); }'
    traced = run_without_the_checkout(dtrace, "--replay", recording, "-qn", script)
    assert f"[{recorded.out[:9]}" in traced.succeeded().out


def test_packaged_example_of_a_network_is_valid(package):
    example = package[1] / "usr/share/doc/unstir/examples/net.conf"
    run_without_the_checkout(package[1] / "usr/bin/unstir", "net", "check", example).succeeded()


@pytest.mark.unprivileged
def test_package_has_documents_and_leaves_usr_bin_alone(package):
    root = package[1]
    assert b".TH DTRACE 8" in gzip.decompress(
        (root / "usr/share/man/man8/dtrace.8.gz").read_bytes()
    )
    assert (root / "usr/share/doc/unstir/copyright").is_file()
    assert (root / "usr/share/doc/unstir/docs/language.md").is_file()
    assert not (root / "usr/bin/dtrace").exists()


@pytest.mark.unprivileged
def test_package_depends_on_libraries_only(package):
    depends = run("dpkg-deb", "--field", package[0], "Depends").clean().out
    names = {entry.split()[0] for entry in depends.split(",")}
    assert "libc6" in names
    assert names <= LIBRARIES


def test_installed_dtrace_works(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path).clean()
    assert_works_without_the_checkout(tmp_path / "sbin/dtrace")


@pytest.mark.unprivileged
def test_package_has_every_tool_ready_to_run(package):
    for source in (ROOT / "tools").rglob("*.d"):
        assert (package[1] / "usr/share/unstir" / source.relative_to(ROOT)).stat().st_mode & 0o111
