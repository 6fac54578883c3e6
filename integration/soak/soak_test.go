//go:build linux

package soak

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http/httptest"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/storetest"
)

var (
	duration    = flag.Duration("soak", 0, "how long to soak; zero skips it")
	seedFlag    = flag.Uint64("seed", 0, "of the calls and faults; zero: a random one")
	withoutRace = flag.Bool("norace", false, "run without the race detector")
)

const (
	callerCount  = 6 // half for each node
	callInterval = 100 * time.Millisecond
	waitTimeout  = 45 * time.Second
)

// TestMain also makes the test binary into the programs that the tests start.
func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	switch flag.Arg(0) {
	case "library":
		err = serveLibrary(flag.Arg(1), flag.Arg(2), flag.Arg(3))
	case "agent":
		err = serveAgent(flag.Arg(1), flag.Arg(2), flag.Arg(3), flag.Arg(4))
	case "stdio":
		err = serveStdio(flag.Arg(1))
	default:
		m.Run()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func TestSoak(t *testing.T) {
	if *duration == 0 {
		t.Skip("give -soak DURATION")
	}
	build, _ := debug.ReadBuildInfo()
	if !*withoutRace {
		require.Contains(t, build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}, "give -race or -norace")
	}
	command, seed := buildCommand(t), cmp.Or(*seedFlag, rand.Uint64())
	t.Logf("-seed %d", seed)
	// Not t.Parallel, which would run only as many at once as there are cores.
	var all sync.WaitGroup
	hosts := map[string]host{"library": setUpLibrary, "stdio": setUpStdioProxy, "http": setUpHTTPProxy, "hook": setUpHook, "service": setUpService}
	for name, h := range hosts {
		all.Go(func() { t.Run(name, func(t *testing.T) { newRun(t, command, seed).soak(h) }) })
	}
	all.Wait()
}

// A run has two nodes that share their budgets. Both are subject to every fault, except
// that only the victim is killed, so that a leak in the survivor adds up.
type run struct {
	t                         *testing.T
	command, policy, toolsURL string
	seed                      uint64
	kinds                     []string          // of tools to call
	callers                   []string          // the values of call.caller
	hasTenants                bool              // callers are tenants
	sharesSessions            bool              // a caller has one agent session on all nodes
	approverTokens            map[string]string // by tenant
	states                    []string
	tools                     toolServer
	disk                      *disk
	redis                     *storetest.Server // nil if it uses none
	start                     func(int) *node
	nodes                     [2]atomic.Pointer[node]

	calling     sync.RWMutex // locked to stop the load
	calls       atomic.Int64
	diskChanges atomic.Int64 // odd while the disk may be full
	results     sync.Map     // a completedCall, by tool
	lookups     lookupLog
	faults      map[string]int
}

// A completedCall is a call with its response.
type completedCall struct {
	call
	response
	expectedAddress string // for a mail to the caller's own placeholder
}

const survivor, victim = 0, 1

func newRun(t *testing.T, command string, seed uint64) *run {
	r := &run{
		t: t, command: command, seed: seed, kinds: []string{"read", "read", "pay", "pay", "wipe", "lookup", "mail", "mail"}, callers: []string{""},
		tools: toolServer{runs: map[string][]toolRun{}}, disk: newDisk(t), faults: map[string]int{},
	}
	r.policy = filepath.Join(t.TempDir(), "interlock.yaml")
	server := httptest.NewServer(&r.tools)
	t.Cleanup(server.Close)
	r.toolsURL = server.URL
	return r
}

func countBudgets() int { return int(*duration/callInterval)*callerCount/callsPerBudget + 1 }

func (r *run) newState() string {
	r.states = append(r.states, filepath.Join(r.disk.dir, fmt.Sprint(len(r.states))))
	return r.states[len(r.states)-1]
}

func (r *run) soak(h host) {
	r.start = h(r)
	writeFile(r.t, filepath.Dir(r.policy), filepath.Base(r.policy), renderPolicy(countBudgets(), r.hasTenants))
	for i := range r.nodes {
		r.nodes[i].Store(r.start(i))
	}
	r.waitUntilHealthy("the start")
	startTime, stopLoad := time.Now(), r.startLoad()
	defer stopLoad()

	// Every combination of faults comes once before any comes again.
	random := rand.New(rand.NewPCG(r.seed, 0))
	var faultOrder []int
	var early sample
	for rounds := 0; rounds < r.countFaultCombinations() || time.Since(startTime) < *duration; rounds++ {
		if len(faultOrder) == 0 {
			faultOrder = random.Perm(r.countFaultCombinations())
		}
		time.Sleep(time.Second + time.Duration(random.IntN(3000))*time.Millisecond)
		r.injectFaults(fault(faultOrder[0]+1), time.Duration(500+random.IntN(3000))*time.Millisecond)
		faultOrder = faultOrder[1:]
		if rounds == 1 {
			early = r.takeIdleSample()
		}
	}
	stopLoad()
	r.assertValuesAreRetained()
	late := r.takeIdleSample()
	for deadline := time.Now().Add(waitTimeout / 3); !late.isWithinBounds(early) && time.Now().Before(deadline); {
		late = r.takeIdleSample()
	}
	assert.True(r.t, late.isWithinBounds(early), "the survivor grew")
	r.t.Logf("faults %v (tmpfs: %t); early %+v, late %+v", r.faults, r.disk.mounted, early, late)
	for i := range r.nodes {
		r.nodes[i].Load().stop()
	}
	decisions := r.readLogs()
	r.assertAuditTrail(decisions)
	r.assertRestoredValues()
	if r.hasTenants {
		r.assertTenantIsolation(decisions)
	}
}

func (r *run) startLoad() (stop func()) {
	var stopped atomic.Bool
	var group sync.WaitGroup
	for i := range callerCount {
		group.Go(func() {
			for random := rand.New(rand.NewPCG(r.seed, uint64(1+i))); !stopped.Load(); time.Sleep(callInterval) {
				r.calling.RLock()
				r.runScenario(i%2, random)
				r.calling.RUnlock()
			}
		})
	}
	return func() {
		stopped.Store(true)
		group.Wait()
	}
}

// runScenario makes the calls for a random kind of tool and caller, starting on the node at nodeIndex.
func (r *run) runScenario(nodeIndex int, random *rand.Rand) {
	n := r.nodes[nodeIndex].Load()
	kind := r.kinds[random.IntN(len(r.kinds))]
	c := r.newCall(kind, r.callers[random.IntN(len(r.callers))])
	switch kind {
	case "lookup":
		r.runLookup(n, c)
	case "mail":
		r.runMail(n, c, random)
	case "wire":
		r.runApproval(nodeIndex, c)
	default:
		r.sendCall(n, c, "")
	}
}

// newCall returns a call of a tool with a new name.
func (r *run) newCall(kind, caller string) call {
	number := int(r.calls.Add(1))
	budgetIndex := number / callsPerBudget % countBudgets()
	switch kind {
	case "pay":
		kind += fmt.Sprint(budgetIndex)
	case "fee":
		kind += fmt.Sprint(budgetIndex - budgetIndex%feeBudgetSpan)
	}
	return call{tool: fmt.Sprintf("%s_%d", kind, number), caller: caller}
}

// sendCall sends c to n, and stores the response for the checks at the end of the run.
func (r *run) sendCall(n *node, c call, expectedAddress string) response {
	received := n.send(c)
	r.results.Store(c.tool, completedCall{c, received, expectedAddress})
	return received
}

// listCompletedCalls returns what sendCall has stored.
func (r *run) listCompletedCalls() (calls []completedCall) {
	for _, value := range r.results.Range {
		calls = append(calls, value.(completedCall))
	}
	return calls
}

func (r *run) takeIdleSample() sample {
	r.calling.Lock()
	defer r.calling.Unlock()
	time.Sleep(12 * interceptorTimeout) // until hung interceptors have returned
	return r.nodes[survivor].Load().takeSample()
}

// A fault is a set of failures that are injected together.
type fault int

const (
	killed fault = 1 << iota
	diskFull
	redisDown
)

func (r *run) countFaultCombinations() int {
	if r.redis == nil {
		return int(killed | diskFull)
	}
	return int(killed | diskFull | redisDown)
}

func (r *run) injectFaults(f fault, length time.Duration) {
	nodes := []*node{r.nodes[survivor].Load(), r.nodes[victim].Load()}
	if f&diskFull != 0 {
		r.faults["full disk"]++
		r.diskChanges.Add(1)
		r.disk.fill(nodes)
	}
	if f&redisDown != 0 {
		r.faults["Redis killed"]++
		r.redis.Stop()
	}
	time.Sleep(length / 2)
	if f&killed != 0 {
		r.faults["SIGKILL"]++
		nodes[victim].kill()
	}
	time.Sleep(length / 2)

	if f&diskFull != 0 {
		r.disk.free(nodes)
		r.diskChanges.Add(1)
	}
	if f&redisDown != 0 {
		r.redis.Start()
	}
	if f&killed != 0 {
		r.nodes[victim].Store(r.start(victim))
	}
	r.waitUntilHealthy(fmt.Sprintf("the faults %v", r.faults))
}

// waitUntilHealthy waits until each node allows a call.
func (r *run) waitUntilHealthy(after string) {
	for i := range r.nodes {
		r.waitUntilAllowed(fmt.Sprintf("node %d does not work after %s", i, after), func() response {
			return r.sendCall(r.nodes[i].Load(), r.newCall("read", r.callers[0]), "")
		})
	}
}

// waitUntilAllowed repeats send until its call is allowed. After waitTimeout it fails the test with message.
func (r *run) waitUntilAllowed(message string, send func() response) {
	deadline := time.Now().Add(waitTimeout)
	for received := send(); received.result != allowed; received = send() {
		require.True(r.t, time.Now().Before(deadline), "%s: %s", message, received.text)
		time.Sleep(callInterval)
	}
}
