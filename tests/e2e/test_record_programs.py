"""Real programs from Debian, recorded and replayed."""

import functools
import http.server
import random
import threading

import pytest

from harness import run
from recording import PROGRAMS, both_ways_of_logging

pytestmark = [pytest.mark.unprivileged, both_ways_of_logging]

PYTHON = """
import random, signal, subprocess, threading
signal.signal(signal.SIGALRM, lambda *_: order.append("alarm"))
signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
order = []
def work(name):
    for _ in range(5):
        sum(random.random() for _ in range(20000))
        order.append(name)
    order.append(subprocess.check_output(["date", "+%N"]))
threads = [threading.Thread(target=work, args=[name]) for name in "abc"]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
signal.setitimer(signal.ITIMER_REAL, 0)
print(order, hash("salted"), len([each for each in order if each != "alarm"]))
"""

SQL = """
PRAGMA journal_mode = WAL; PRAGMA mmap_size = 10000000;
CREATE TABLE t AS SELECT value, hex(randomblob(20)) AS noise FROM generate_series(1, 5000);
CREATE INDEX i ON t (noise);
SELECT min(noise), sum(value) FROM t;
"""

GIT = """git init -q . && date +%N >file && git add file &&
git -c user.name=a -c user.email=a@example.invalid commit -qm first && git gc -q && git log -p"""

MAKEFILE = "all: a.o b.o\n\tgcc -o all a.o b.o\n\t./all\n"

LUA = """
local sum = 0
for round = 1, 30 do
    local step = loadstring("return function(x) return x % " .. round + 1 .. " end")()
    for i = 1, 100000 do sum = sum + step(i) end
end
print(os.clock(), {}, jit.status(), sum)
"""

JAVASCRIPT = """
const mix = (a, b) => (a * 31 + b) % 1000003;
let sum = 0;
for (let i = 0; i < 3e6; i++) sum = mix(sum, i);
require("fs").promises.readFile("/proc/self/stat", "utf8").then(text =>
    setTimeout(() => console.log(Math.random(), text.length, Date.now(), sum), 5));
"""

GO = """package main
import ("fmt"; "runtime"; "sync/atomic"; "time")
func main() {
    var stop int32
    results := make(chan int)
    for i := 0; i < 4; i++ {
        go func() { n := 0; for atomic.LoadInt32(&stop) == 0 { n++ }; results <- n }()
    }
    time.Sleep(30 * time.Millisecond)
    runtime.GC()
    atomic.StoreInt32(&stop, 1)
    fmt.Println(<-results, <-results, <-results, <-results, "done")
}
"""

JAVA = """public class Main {
    static long counter;
    static int length(String text) {
        try { return text.length(); } catch (Exception e) { return 1; }
    }
    public static void main(String[] arguments) throws Exception {
        Thread other = new Thread(() -> { for (int i = 0; i < 1000000; i++) counter++; });
        other.start();
        long sum = 0;
        for (int i = 0; i < 1000000; i++, counter++) sum += length(i % 200000 == 9 ? null : "ab");
        other.join();
        System.gc();
        System.out.println(counter);
        System.out.println(System.nanoTime());
        System.out.println(sum);
    }
}
"""


def last_word(result):
    return result.out.split()[-1]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @functools.cache
    def compile_source(name, text, *command):
        folder = tmp_path_factory.mktemp("compiled")
        (folder / name).write_text(text)
        environment = {"PATH": "/usr/bin", "HOME": str(folder)}
        run(*command, name, cwd=folder, env=environment).succeeded()
        return folder

    return compile_source


def test_shell_pipelines(studio, logging):
    script = "seq 20000 | shuf | head -3; yes | head -1; ls /usr/bin | sort -R | tail -1 & wait"
    assert len(studio.round_trip("sh", "-c", script, flags=logging).out.split()) == 5


SYSTEM_TOOLS = """lsns -p $$ -o TYPE; truncate -s 2M disk; /sbin/mke2fs -qF disk
/sbin/blkid -p disk; unshare -Urn "$0" interfaces"""


def test_system_tools(studio, logging):
    command = ["sh", "-c", SYSTEM_TOOLS, PROGRAMS / "channels"]
    assert 'TYPE="ext2"' in studio.round_trip(*command, flags=logging).out


def test_python(studio, logging):
    assert last_word(studio.round_trip("/usr/bin/python3", "-c", PYTHON, flags=logging)) == "18"


def test_sqlite(studio, logging):
    assert studio.round_trip("sqlite3", "db", SQL, flags=logging).out.endswith("|12502500\n")
    assert studio.run("sqlite3", "db", "PRAGMA integrity_check").out == "ok\n"


def test_git(studio, logging):
    recorded = studio.round_trip("sh", "-c", GIT, flags=logging)
    assert recorded.out == studio.run("git", "log", "-p").succeeded().out


def test_make_with_gcc(studio, logging):
    (studio.work / "Makefile").write_text(MAKEFILE)
    (studio.work / "a.c").write_text("int puts(const char *); void a(void) { puts(__TIME__); }")
    (studio.work / "b.c").write_text("void a(void); int main(void) { a(); }")
    recorded = studio.round_trip("make", "-j2", flags=logging)
    assert recorded.out.endswith(studio.run("./all").succeeded().out)


def test_xz_with_threads(studio, logging):
    (studio.work / "data").write_text(random.Random(1).randbytes(300_000).hex())
    command = ["xz", "-T2", "-1", "--block-size=100000", "-c", "data"]
    assert studio.round_trip(*command, flags=logging).out == studio.run(*command).out


@pytest.mark.parametrize(
    "command", [["luajit", "-e", LUA], ["node", "-e", JAVASCRIPT]], ids=["luajit", "node"]
)
def test_just_in_time_compilers(studio, logging, command):
    assert last_word(studio.round_trip(*command, flags=logging)) == last_word(studio.run(*command))


def test_go(studio, logging, compiled):
    folder = compiled("main.go", GO, "go", "build")
    assert last_word(studio.round_trip(folder / "main", flags=logging)) == "done"
    assert "SIGURG" in studio.dump()


def test_java(studio, logging, compiled):
    folder = compiled("Main.java", JAVA, "javac")
    assert last_word(studio.round_trip("java", "-cp", folder, "Main", flags=logging)) == "1999995"


def test_curl(studio, logging):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + b"served\n" * 20000)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/page"
        recorded = studio.round_trip("curl", "-sS", "-w", "%{time_total}", url, flags=logging)
        server.shutdown()
    assert recorded.out.count("served") == 20000
    assert requests == ["/page"]
