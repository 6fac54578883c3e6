package cli

import (
	"errors"
	"os"
	"os/user"
	"strconv"

	"github.com/interlock/interlock/cmd/interlock/internal/app"
)

type stateDirFlag struct {
	State string `env:"INTERLOCK_STATE" placeholder:"DIR" help:"The state directory. By default, interlock in your own state directory."`
}

// findStateDir returns the state directory, for a command that does not open it.
// It returns "" if there is no flag and no default.
func (f stateDirFlag) findStateDir() string {
	dir, _ := app.ResolveStateDir(f.State) // a host could have no state directory either
	return dir
}

type stateFlags struct {
	stateDirFlag
	Store string `env:"INTERLOCK_STORE" placeholder:"URL" help:"A Redis URL, to use instead of the state directory's store."`
}

func (f stateFlags) buildStateConfig(in *invocation) app.StateConfig {
	return app.StateConfig{Dir: f.State, StoreURL: f.Store, Logger: in.logger}
}

// withState opens the state, calls use, and closes the state.
func (f stateFlags) withState(in *invocation, use func(*app.State) error) error {
	s, err := app.OpenState(f.buildStateConfig(in))
	if err != nil {
		return err
	}
	err = use(s)
	return joinCloseError(err, s.Close())
}

// joinCloseError joins a command's error with that of closing its state. An
// [exitStatus] is dropped if closeErr is not nil, because it would suppress the message.
func joinCloseError(err, closeErr error) error {
	if closeErr == nil {
		return err
	}
	if _, isStatus := errors.AsType[exitStatus](err); isStatus {
		return closeErr
	}
	return errors.Join(err, closeErr)
}

// getUserName returns the name of the process's user or, in a container that has none, the id.
func getUserName() string {
	current, err := user.Current()
	if err != nil {
		return "user " + strconv.Itoa(os.Getuid())
	}
	return current.Username
}

// recordChange appends to the change log. The change has already taken effect,
// so a failure is only printed.
func (in *invocation) recordChange(s *app.State, command string, details ...any) {
	if err := s.LogChange(command, append([]any{"by", getUserName()}, details...)...); err != nil {
		in.logf("interlock: %s took effect, but could not be logged: %s\n", command, err)
	}
}
