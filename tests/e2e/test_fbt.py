"""The fbt and rawfbt providers, which a locked-down kernel without kprobes cannot supply."""

import re
from pathlib import Path

import pytest

from harness import BUILD, dtrace, output_of, run

TEXT = "x" * 77


def has(feature):
    return re.search(rf"^  yes +{feature} ", run(BUILD / "bin/unstir", "doctor").out, re.MULTILINE)


def rows(text):
    return sorted(line.split() for line in text.splitlines() if line)


@pytest.mark.guest_only
@pytest.mark.parametrize(
    ("provider", "sources"),
    [("fbt", ["fentry on", "fexit on"]), ("rawfbt", ["a kprobe on", "a kretprobe on"])],
)
def test_entry_and_return_with_their_arguments_and_stacks(provider, sources, tmp_path):
    program = f"""
        {provider}::vfs_write:entry /pid == $target && args[2] == 77/
        {{ self->in = 1; @[probename, func(caller), args[0]->f_flags & 3] = count(); }}
        {provider}::rw_verify_area:entry /self->in/ {{ @stacks[stack(3)] = count(); }}
        {provider}::vfs_write:return /self->in/
        {{ self->in = 0; @[probename, func(caller), args[1]] = count(); }}
        END {{ printa("%s %a %d %@d\\n", @); printa("%k", @stacks); }}"""
    writes = f"call write 2 {TEXT} 77 , write 2 {TEXT} 77"
    result = dtrace("-vqn", program, "-c", writes, "-o", tmp_path / "out").succeeded()
    for source in sources:
        assert f"{source} vfs_write" in result.out
    counts, _, stack = (tmp_path / "out").read_text().partition("\n\n")
    assert rows(counts) == [
        ["entry", "vmlinux`ksys_write", "1", "2"],
        ["return", "vmlinux`ksys_write", "77", "2"],
    ]
    assert re.findall(r"`(\w+)", stack) == ["rw_verify_area", "vfs_write", "ksys_write"]


@pytest.mark.guest_only
def test_pointers_to_what_is_no_structure(script, tmp_path):
    """They are a `const char *`, a `loff_t *` and a `const void *`."""
    program = """
        fbt::vfs_write:entry /pid == $target && args[2] == 77/
        { self->text = arg1; printf("%s %d\\n", copyinstr(arg1, 3), *args[3]); }
        fbt::copy_from_user_nofault:entry /self->text && arg1 == self->text/ { @ = count(); }
        fbt::vfs_write:return /self->text/ { this->x = copyin(self->text, 1); self->text = 0; }"""
    copy = f"dd if={script(TEXT * 2, 'in')} of={tmp_path / 'out'} bs=77 status=none"
    assert rows(output_of(program, "-c", copy)) == [["2"], ["xxx", "0"], ["xxx", "77"]]


@pytest.mark.guest_only
def test_probe_that_its_own_clause_reaches_is_skipped_and_counted():
    program = """
        fbt::copy_from_user_nofault:entry /pid == $target/
        { @ = count(); this->x = copyin(arg1, 1); }
        fbt::vfs_write:entry /pid == $target/ { this->x = copyin(arg1, 1); }"""
    result = dtrace("-qn", program, "-c", f"call write 2 {TEXT} 77 , write 2 {TEXT} 77").succeeded()
    assert (rows(result.out), result.drops("recursion drop")) == ([["2"]], 2)


@pytest.mark.guest_only
def test_function_of_a_module():
    program = """fbt:9p:v9fs_statfs:entry, rawfbt:9p:v9fs_statfs:entry /pid == $target/
        { @[probeprov, probemod, stringof(args[0]->d_sb->s_type->name)] = count(); }"""
    output = output_of(program, "-c", "stat -f --printf= /run/job /run/job /run/job")
    assert rows(output) == [["fbt", "9p", "9p", "3"], ["rawfbt", "9p", "9p", "3"]]


@pytest.mark.guest_only
def test_wildcard_tells_its_functions_apart(tmp_path):
    has_multi_links = b"\0register_fprobe\0" in Path("/sys/kernel/btf/vmlinux").read_bytes()
    functions = "__x64_sys_*" if has_multi_links else "__x64_sys_get[pr]*"
    others = ", rawfbt::acpi_*:entry, rawfbt::pci*:entry" if has_multi_links else ""
    program = f"""
        rawfbt::{functions}:{others} /pid == $target && probefunc == "__x64_sys_getpriority"/
        {{ @[probename] = sum(1); }}
        rawfbt::__x64_sys_getpriority:entry /pid == $target/ {{ @["sum"] = sum(args[0]->di); }}
        rawfbt::__x64_sys_getpriority:return /pid == $target && args[1] == -EINVAL/
        {{ @["refused"] = sum(1); }}"""
    result = dtrace("-vn", program, "-c", "fire 10", "-o", tmp_path / "out").succeeded()
    counts = rows((tmp_path / "out").read_text())
    assert counts == [["entry", "10"], ["refused", "7"], ["return", "10"], ["sum", "45"]]
    assert ("multi-link" if has_multi_links else "kprobes") in result.out
    assert int(re.search(r"matched (\d+)", result.err)[1]) > (2000 if has_multi_links else 16)


@pytest.mark.guest_only
def test_listing_leaves_out_the_unsafe_and_keeps_ids():
    def listed(*arguments):
        return [row.split() for row in dtrace("-l", *arguments).clean().out.splitlines()[1:]]

    wildcard = listed("-n", "fbt::*_read*:entry")
    (named,) = listed("-n", "vfs_read:entry")
    assert named[1:] == ["fbt", "vmlinux", "vfs_read", "entry"]
    assert named in wildcard
    assert not [row for row in wildcard if row[3].startswith(("__rcu_read_", "bpf_"))]


def test_kernel_without_function_probes_gives_the_reason():
    if has("fentry") or has("kprobes"):
        pytest.skip("this kernel has function probes")
    for description in ("fbt::vfs_read:entry", "vfs_read:entry", "rawfbt:::"):
        result = dtrace("-n", description)
        assert result.status == 1
        assert re.search("provider is not available: this kernel .*no kprobes", result.err)
    result = dtrace("-Zqn", "fbt::vfs_read:entry {} BEGIN { exit(0); }").succeeded()
    assert "not available" in result.err
