//go:build interop

package interop

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"wsrgate/conformance/rig"
)

// A stack builds a Maven project once, and returns a class path with it and its libraries.
type stack func() (string, error)

// cxf also has the services.
var cxf, metro = maven("testdata/java"), maven("testdata/metro")

var axis, sandesha = maven("testdata/axis"), maven("testdata/sandesha")

func maven(dir string) stack {
	return sync.OnceValues(func() (string, error) {
		project, err := filepath.Abs(dir)
		if err != nil {
			return "", err
		}
		if out, err := exec.Command("mvn", "--batch-mode", "--quiet", "--file", project, "compile").CombinedOutput(); err != nil {
			return "", fmt.Errorf("mvn: %w\n%s", err, out)
		}
		libraries, err := os.ReadFile(filepath.Join(project, "target/classpath"))
		return filepath.Join(project, "target/classes") + ":" + string(libraries), err
	})
}

// args trade peak speed for a quick start. The working directory is on the class path.
func (s stack) args(t *testing.T, args ...string) []string {
	return append([]string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", "-cp", ".:" + rig.Must(s())(t)}, args...)
}

// A program is a client or a service that runs until its standard input closes.
type program struct {
	process *os.Process
	stdin   io.WriteCloser
	exited  chan struct{}
	err     error // once it has exited

	mu    sync.Mutex
	lines []string
}

// start runs a Java program in dir.
func (s stack) start(t *testing.T, dir string, args ...string) *program {
	return start(t, dir, args[0], exec.Command("java", s.args(t, args...)...))
}

// startOnJava8 is start for the stacks that no later Java runs.
func (s stack) startOnJava8(t *testing.T, dir string, args ...string) *program {
	return start(t, dir, args[0], exec.Command(fromConda(t, "bin/java"), s.args(t, args...)...))
}

// start runs a command in dir for no longer than the test. The end of its log is shown if the test fails.
func start(t *testing.T, dir, name string, cmd *exec.Cmd) *program {
	log := rig.Must(os.CreateTemp(t.TempDir(), "log"))(t)
	defer log.Close()
	cmd.Dir, cmd.Stderr = dir, log
	j, stdout := &program{stdin: rig.Must(cmd.StdinPipe())(t), exited: make(chan struct{})}, rig.Must(cmd.StdoutPipe())(t)
	rig.Check(t, cmd.Start())
	j.process = cmd.Process
	go func() {
		defer close(j.exited)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			j.mu.Lock()
			j.lines = append(j.lines, lines.Text())
			j.mu.Unlock()
		}
		j.err = cmd.Wait()
	}()
	t.Cleanup(func() {
		j.kill()
		if t.Failed() {
			text, _ := os.ReadFile(log.Name())
			t.Logf("the log of %s ends:\n%s", name, text[max(0, len(text)-8<<10):])
		}
	})
	return j
}

// serve runs services at an address.
func serve(t *testing.T, class, addr string) *program {
	j := cxf.start(t, "", class, "http://"+addr)
	j.await(t, "ready")
	return j
}

// printed is the lines so far, but for those that tell how far the program has come.
func (j *program) printed() []string {
	return slices.DeleteFunc(j.output(), func(line string) bool { return line == "ready" || line == "half" || line == "sent" })
}

func (j *program) output() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

func (j *program) await(t *testing.T, line string) {
	t.Helper()
	rig.Check(t, rig.Await("the line "+line, func() (bool, error) {
		select {
		case <-j.exited:
			return false, fmt.Errorf("the program ended with %q: %w", j.output(), j.err)
		default:
			return slices.Contains(j.output(), line), nil
		}
	}))
}

// stop asks the program to end, and requires that it does so cleanly.
func (j *program) stop(t *testing.T) {
	t.Helper()
	j.stdin.Close()
	select {
	case <-j.exited:
		rig.Check(t, j.err)
	case <-time.After(rig.Patience):
		t.Fatal("the program did not stop when asked")
	}
}

func (j *program) kill() {
	_ = j.process.Kill() // fails only if it has ended already
	<-j.exited
}

// startShop runs the JAX-WS services, and returns the URL above /orders and /stock.
func startShop(t *testing.T) string {
	addr := rig.Must(rig.FreeAddr())(t)
	serve(t, "shop.Main", addr)
	return "http://" + addr
}
