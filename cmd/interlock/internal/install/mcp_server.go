package install

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/tailscale/hujson"
)

// An mcpServer is one entry of an [MCPConfig].
type mcpServer struct {
	name string
	node *hujson.Value
}

// validate checks the types of the members that an edit changes.
func (s mcpServer) validate() error {
	command, arguments := findMember(s.node, "command"), findMember(s.node, "args")
	switch {
	case command == nil:
		return nil
	case command.Value.Kind() != '"':
		return errors.New(`"command" is not a string`)
	case arguments != nil && arguments.Value.Kind() != '[':
		return errors.New(`"args" is not an array`)
	}
	return nil
}

func (s mcpServer) getExecutable() string { return getString(findMember(s.node, "command")) }

func (s mcpServer) hasCommand() bool { return s.getExecutable() != "" }

// hasURL reports whether the entry has an endpoint, under any client's key for one.
func (s mcpServer) hasURL() bool {
	return slices.ContainsFunc([]string{"url", "httpUrl", "serverUrl"}, func(key string) bool {
		return getString(findMember(s.node, key)) != ""
	})
}

// An installedProxy holds the nodes of a proxy's command line in an entry.
type installedProxy struct {
	executable, serverName, policy, state *hujson.Value
	// serverCommand is the argument after "--", and serverCommandIndex is its index in "args".
	serverCommand      *hujson.Value
	serverCommandIndex int
}

// findProxy returns the entry's proxy, and whether it has the flags that
// [mcpServer.addProxy] writes. The user may have added other flags.
func (s mcpServer) findProxy() (proxy installedProxy, isWrapped bool) {
	arguments := listItems(findMember(s.node, "args"))
	separatorIndex := slices.IndexFunc(arguments, func(argument item) bool { return getString(argument.value) == "--" })
	if !s.hasCommand() || separatorIndex < 0 || separatorIndex == len(arguments)-1 || getString(arguments[0].value) != "proxy" {
		return installedProxy{}, false
	}
	flagValues := map[string]*hujson.Value{}
	for i := 1; i+1 < separatorIndex; i++ {
		flagValues[getString(arguments[i].value)] = arguments[i+1].value
	}
	proxy = installedProxy{
		executable:         findMember(s.node, "command"),
		serverName:         flagValues["--server"],
		policy:             flagValues["--policy"],
		state:              flagValues["--state"],
		serverCommand:      arguments[separatorIndex+1].value,
		serverCommandIndex: separatorIndex + 1,
	}
	return proxy, proxy.serverName != nil && proxy.policy != nil && proxy.state != nil
}

// hasManualProxy reports whether the entry runs "interlock proxy" with flags that the user chose.
func (s mcpServer) hasManualProxy() bool {
	arguments := listItems(findMember(s.node, "args"))
	_, isWrapped := s.findProxy()
	return !isWrapped && isNamedInterlock(s.getExecutable()) && len(arguments) > 0 && getString(arguments[0].value) == "proxy"
}

func (p installedProxy) getCommand() Command {
	return Command{Executable: getString(p.executable), Policy: getString(p.policy), State: getString(p.state)}
}

func (p installedProxy) setArguments(serverName string, command Command) {
	p.executable.Value = hujson.String(command.Executable)
	p.serverName.Value = hujson.String(serverName)
	p.policy.Value = hujson.String(command.Policy)
	p.state.Value = hujson.String(command.State)
}

// addProxy moves the entry's command into "args", after the proxy's arguments. The white
// space before the first argument records the original layout for [mcpServer.removeProxy]:
//
//	absent      ["proxy", ..., "server"]
//	[]          [ "proxy", ..., "server" ]
//	["a"]       ["proxy", ..., "server", "a"]
func (s mcpServer) addProxy(command Command) {
	hadArguments := findMember(s.node, "args") != nil
	if !hadArguments {
		s.insertArgumentsMember()
	}
	executable := findMember(s.node, "command")
	array := findMember(s.node, "args").Value.(*hujson.Array)
	var layout string
	switch {
	case len(array.Elements) > 0:
		first := &array.Elements[0]
		_, layout = splitExtra(first.BeforeExtra)
		if len(first.BeforeExtra) == 0 {
			first.BeforeExtra = hujson.Extra(" ")
		}
	case hadArguments:
		layout = " "
		array.AfterExtra = append(hujson.Extra(" "), array.AfterExtra...)
	}
	separator := hujson.Extra(cmp.Or(layout, " "))
	added := []hujson.Value{{BeforeExtra: hujson.Extra(layout), Value: hujson.String("proxy")}}
	for _, argument := range []string{"--server", s.name, "--policy", command.Policy, "--state", command.State, "--"} {
		added = append(added, hujson.Value{BeforeExtra: separator, Value: hujson.String(argument)})
	}
	// Moving the literal retains its escapes.
	added = append(added, hujson.Value{BeforeExtra: separator, Value: executable.Value})
	array.Elements = append(added, array.Elements...)
	executable.Value = hujson.String(command.Executable)
}

// removeProxy is the inverse of [mcpServer.addProxy].
func (s mcpServer) removeProxy(proxy installedProxy) {
	proxy.executable.Value = proxy.serverCommand.Value
	array := findMember(s.node, "args").Value.(*hujson.Array)
	hasLeadingSpace := len(array.Elements[0].BeforeExtra) > 0
	array.Elements = array.Elements[proxy.serverCommandIndex+1:]
	switch {
	case len(array.Elements) > 0:
		if first := &array.Elements[0]; !hasLeadingSpace && string(first.BeforeExtra) == " " {
			first.BeforeExtra = nil
		}
	case hasLeadingSpace:
		array.AfterExtra = bytes.TrimPrefix(array.AfterExtra, []byte(" "))
	default:
		s.deleteArgumentsMember()
	}
}

func findMemberIndex(object *hujson.Object, key string) int {
	return slices.IndexFunc(object.Members, func(member hujson.ObjectMember) bool { return getString(&member.Name) == key })
}

// insertArgumentsMember adds an empty "args" after "command", in the same layout.
func (s mcpServer) insertArgumentsMember() {
	object := s.node.Value.(*hujson.Object)
	index := findMemberIndex(object, "command")
	command := object.Members[index]
	_, nameLayout := splitExtra(command.Name.BeforeExtra)
	_, valueLayout := splitExtra(command.Value.BeforeExtra)
	member := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: hujson.Extra(cmp.Or(nameLayout, valueLayout)), Value: hujson.String("args")},
		Value: hujson.Value{BeforeExtra: hujson.Extra(valueLayout), Value: &hujson.Array{}},
	}
	if command.Value.AfterExtra != nil {
		member.Value.AfterExtra = hujson.Extra{} // on the last member, this is a trailing comma
	}
	object.Members = slices.Insert(object.Members, index+1, member)
}

// deleteArgumentsMember is the inverse of [mcpServer.insertArgumentsMember].
// It leaves the member if a comment precedes it.
func (s mcpServer) deleteArgumentsMember() {
	object := s.node.Value.(*hujson.Object)
	index := findMemberIndex(object, "args")
	member := object.Members[index]
	if len(bytes.TrimSpace(member.Name.BeforeExtra)) > 0 {
		return
	}
	object.Members = slices.Delete(object.Members, index, index+1)
	last := &object.Members[len(object.Members)-1].Value
	hadTrailingComma := index == len(object.Members) && member.Value.AfterExtra != nil
	if hadTrailingComma && last.AfterExtra == nil {
		last.AfterExtra = hujson.Extra{}
	}
}
