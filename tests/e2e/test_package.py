"""What is installed works away from the checkout."""

import gzip

import pytest

from harness import BUILD, ROOT, run

# Needs a library written in D, the kernel's types and the routines that clauses call.
PROGRAM = 'BEGIN { trace(strjoin(curpsinfo->pr_fname, "!")); exit(ENOENT); }'


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", directory).succeeded()
    (archive,) = directory.glob("*.deb")
    run("dpkg-deb", "--extract", archive, directory / "root").clean()
    return archive, directory / "root"


def assert_works_without_the_checkout(program):
    hide = 'mount -t tmpfs none "$0" && exec "$@"'
    argv = ["unshare", "--mount", "sh", "-c", hide, ROOT, program, "-qn", PROGRAM]
    result = run(*argv, cwd="/")
    assert (result.status, result.out.strip(), result.err) == (2, "dtrace!", "")


def test_packaged_dtrace_works(package):
    assert_works_without_the_checkout(package[1] / "usr/sbin/dtrace")


def test_packaged_unstir_works(package):
    root = package[1]
    assert "Providers" in run(root / "usr/bin/unstir", "doctor").clean().out
    assert (root / "usr/share/man/man1/unstir.1.gz").is_file()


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
    assert names <= {"libc6", "libbpf1", "libelf1", "libmnl0", "zlib1g"}


def test_installed_dtrace_works(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path).clean()
    assert_works_without_the_checkout(tmp_path / "sbin/dtrace")


@pytest.mark.unprivileged
def test_package_has_every_tool_ready_to_run(package):
    for source in (ROOT / "tools").iterdir():
        assert (package[1] / "usr/share/unstir/tools" / source.name).stat().st_mode & 0o111
