package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"wsrgate/conformance/rig"
)

var classPath = sync.OnceValues(func() (string, error) {
	mvn, err := need("apt-get install maven default-jdk-headless libaio1", "mvn")
	if err != nil {
		return "", err
	}
	checkout, err := rig.Checkout()
	if err != nil {
		return "", fmt.Errorf("find the Java sources: %w", err)
	}
	project := filepath.Join(checkout, "conformance", "bench", "testdata", "java")
	if out, err := exec.Command(mvn, "--batch-mode", "--quiet", "--file", project, "compile").CombinedOutput(); err != nil {
		return "", fmt.Errorf("mvn: %w\n%s", err, out)
	}
	libraries, err := os.ReadFile(filepath.Join(project, "target", "classpath"))
	return filepath.Join(project, "target", "classes") + string(os.PathListSeparator) + string(libraries), err
})

var (
	// throughputJVM has the collector with the best throughput, and a heap in which Artemis never pages.
	throughputJVM = []string{"-XX:+UseParallelGC", "-Xms8g", "-Xmx8g"}
	// defaultJVM is what `artemis create` writes.
	defaultJVM = []string{"-XX:+UseG1GC", "-XX:+UseStringDeduplication", "-Xms512m", "-Xmx2g"}
	// smallJVM is for a program that keeps little.
	smallJVM = []string{"-XX:+UseParallelGC", "-Xms2g", "-Xmx2g"}
)

// A jvm is one of the programs in testdata/java, which answer a line of words with a line of numbers.
type jvm struct {
	program
	child    *child
	commands io.Writer
	answers  *bufio.Reader
}

func (b *bench) java(name string, options []string, class string, args ...string) (*jvm, error) {
	path, err := classPath()
	if err != nil {
		return nil, err
	}
	c, err := b.command("apt-get install default-jdk-headless", "java", slices.Concat(options, []string{
		"-XX:AutoBoxCacheMax=20000", "-XX:-UsePerfData", "-Djava.library.path=.", "-Djava.io.tmpdir=.", "-Dio.netty.leakDetection.level=disabled",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", path, "peers." + class,
	}, args)...)
	if err != nil {
		return nil, err
	}
	commands, errIn := c.StdinPipe()
	answers, err := c.StdoutPipe()
	err = errors.Join(errIn, err)
	if err != nil {
		return nil, err
	}
	j := &jvm{child: c, commands: commands, answers: bufio.NewReader(answers)}
	if j.program, err = b.spawn(name, c); err != nil {
		return nil, err
	}
	return j, j.scan(new(int))
}

// scan reads an answer. A program that gives none is killed, which ends the read.
func (j *jvm) scan(into ...any) error {
	defer time.AfterFunc(10*rig.Patience, func() { _ = j.child.Process.Kill() }).Stop()
	_, err := fmt.Fscanln(j.answers, into...)
	return j.child.explain(err)
}

func (j *jvm) ask(command string, into ...any) error {
	_, err := fmt.Fprintln(j.commands, command)
	return errors.Join(err, j.scan(into...))
}

func (j *jvm) count(command string) func() (int, error) {
	return func() (n int, err error) {
		err = j.ask(command, &n)
		return n, err
	}
}

// journaled runs a program that holds an Artemis broker. As `artemis create` does, it sets the journal's buffer timeout by the disk.
// With a single sender there is no other write to wait for, so the timeout is almost zero.
func (b *bench) journaled(name string, alone bool, options []string, class string, args ...string) (j *jvm, addr string, err error) {
	addr, err = rig.FreeAddr()
	var syncs float64
	for range 5 {
		rate, errDisk := b.disk(4096).round(300 * time.Millisecond)
		syncs, err = max(syncs, rate), errors.Join(err, errDisk)
	}
	if err != nil {
		return nil, "", err
	}
	timeout := time.Duration(1e9 / syncs)
	if alone {
		timeout = 4 * time.Microsecond
	}
	if j, err = b.java(name, options, class, append([]string{addr, strconv.Itoa(int(timeout))}, args...)...); err != nil {
		return nil, "", err
	}
	libaio, err := j.count("libaio")()
	fmt.Printf("  (%s: %s journal, buffer timeout %v)\n", name, []string{"libaio1 is missing, so NIO", "libaio"}[libaio], timeout.Round(time.Microsecond))
	return j, addr, err
}

// cxf is a WS-RM destination. A message has arrived when its service has seen it.
func (b *bench) cxf() (endpoint, error) {
	addr, err := rig.FreeAddr()
	if err != nil {
		return endpoint{}, err
	}
	j, err := b.java("CXF WS-RM", smallJVM, "Destination", addr)
	if err != nil {
		return endpoint{}, err
	}
	in := endpoint{program: j.program, send: sequences(rig.Client{URL: "http://" + addr}, "/inbox").send, depth: j.count("delivered"), onward: true}
	return in, j.child.explain(b.warm(in.rate(usual), 3*b.warmUp))
}

// camel is a bridge. It makes more calls at once than the gateway's 16, since each waits for its own commit.
func (b *bench) camel(service string) (endpoint, error) {
	j, addr, err := b.journaled("Camel with Artemis", false, smallJVM, "Bridge", service, "64")
	if err != nil {
		return endpoint{}, err
	}
	in := endpoint{program: j.program, depth: j.count("depth replies"), onward: true}
	in.send = posting(rig.Client{URL: "http://" + addr}, "/orders", xmlType, 0, "", envelopes).send
	in.tidy = func() error { return errors.Join(holds(j.count("depth orders"), 0), j.ask("purge replies", new(int))) }
	return in, j.child.explain(b.warm(in.rate(usual), 3*b.warmUp))
}

// warm gives a JVM's compilers the work that is then measured: for a least time, and then until two rounds
// in a row have not beaten the best rate by a twentieth. It gives up at four times that time, and says so.
func (b *bench) warm(c contender, least time.Duration) error {
	var best float64
	for start, level := time.Now(), 0; time.Since(start) < least || level < 2; level++ {
		if time.Since(start) >= 4*least {
			fmt.Printf("  (%s was still speeding up: raise -warmup)\n", c.name)
			break
		}
		rate, err := c.round(b.length * 2 / 3)
		if err != nil {
			return err
		}
		if rate > 1.05*best {
			best, level = rate, -1
		}
	}
	return nil
}
