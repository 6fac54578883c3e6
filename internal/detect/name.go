package detect

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A role is what a name implies about the value that it is given.
type role uint8

const (
	noRole       role = iota
	tokenRole         // a secret only if the value looks random
	secretRole        // a secret, and one word
	passwordRole      // a secret, however plain
	headerRole        // a secret, perhaps after a scheme such as "Bearer"
)

func (r role) kind() string {
	return [...]string{tokenRole: "token", secretRole: "secret", passwordRole: "password", headerRole: "authorization"}[r]
}

const maxName = 48

// normalizeName returns the letters of the end of name, in lower case.
func normalizeName(name string) string {
	var letters [maxName]byte
	n := len(letters)
	for i := len(name) - 1; i >= max(0, len(name)-maxName); i-- {
		if letter.contains(name[i]) {
			n--
			letters[n] = name[i] | 0x20
		}
	}
	return string(letters[n:])
}

// classifyName goes by the end of a name, so that "db_password" counts and
// "password_file" does not.
func classifyName(name string) role {
	if !alnum.contains(byteAt(name, len(name)-1)) {
		return noRole
	}
	switch s := normalizeName(name); {
	case strings.Contains(s, "existing") && hasSuffix(s, "secret", "secretkey"),
		hasSuffix(s, "pullsecret", "tlssecret", "certsecret", "certificatesecret", "credentialssecret", "passwordsecret", "pertoken"):
		return noRole // the name of a Kubernetes Secret, or a rate
	case hasSuffix(s, "password", "passwd", "passphrase", "pwd", "passwordconfirmation"):
		return passwordRole
	case hasSuffix(s, "authorization"):
		return headerRole
	case hasSuffix(s, "secret", "apikey", "secretkey", "accesskey", "privatekey", "accountkey", "signingkey",
		"encryptionkey", "masterkey", "subscriptionkey", "secretkeybase", "clientkeydata",
		"accesstoken", "refreshtoken", "authtoken", "apitoken", "bearertoken", "sessiontoken", "privatetoken"):
		return secretRole
	case hasSuffix(s, "pagetoken", "nexttoken", "continuationtoken", "paginationtoken", "synctoken", "cursortoken",
		"resumetoken", "progresstoken", "clienttoken", "idempotencytoken", "forwardtoken", "backwardtoken", "publickeytoken"):
		return noRole // an agent has to send these back
	case hasSuffix(s, "token", "credential", "credentials") && s != "withcredentials", s == "auth":
		return tokenRole
	case strings.HasSuffix(s, "key") && hasSuffix(s[:len(s)-len("key")], keyPurposes...):
		return tokenRole
	case hasSuffix(name, "_PASS"), strings.HasSuffix(s, "pass") && hasSuffix(s[:len(s)-len("pass")], passwordOwners...):
		return passwordRole
	}
	return noRole
}

// keyPurposes precede "key" in the name of key material, unlike "cache" or "public".
var keyPurposes = strings.Fields(`app application auth admin aes cipher client consumer cookie crypt crypto cryption deploy
	hash hmac jwt licence license root service servicerole session shared sign signature unseal validation webhook`)

// passwordOwners precede "pass" in the name of a password, unlike "first" or "proxy".
var passwordOwners = strings.Fields(`admin auth database db ftp key ldap mail mongo mysql postgres redis root smtp ssh store user`)

// referencePrefixes start a value that specifies where a secret is stored.
var referencePrefixes = strings.Fields(`os.environ process.env. import.meta.env. env: env. env/ ENV[ var. local. secrets.
	vault: ref+ op:// arn:aws ssm: secretsmanager: secretref: file: @Microsoft.KeyVault( !Ref !Sub !GetAtt !vault !secret !ENV`)

// isReference reports whether value locates a secret, as "os.environ/API_KEY" does.
func isReference(value string) bool {
	for _, prefix := range referencePrefixes {
		if value[0] == prefix[0] && strings.HasPrefix(value, prefix) {
			return true
		}
	}
	return strings.HasPrefix(value, "projects/") && strings.Contains(value, "/secrets/")
}

// versionRange matches semantic versions and ranges of them, such as "^6.0.0" and ">=1.2 <3 || 4.x".
var versionRange = sync.OnceValue(func() *regexp.Regexp {
	const version = `(?:[~^=]|[<>~=]=|[<>]|~>)? ?v?\d{1,4}(?:\.(?:\d{1,4}|[x*])){0,2}(?:-(?:alpha|beta|rc|next|canary|dev|pre)(?:\.?\d{1,4})?)?`
	return regexp.MustCompile(`^` + version + `(?:(?: \|\| | - |, ?| )` + version + `){0,7}$`)
})

// isPackageVersion reports whether the non-empty value is the version of a dependency
// with a name like "auth-token". For passwordRole, value must start with a range operator.
func (r role) isPackageVersion(value string) bool {
	if r != passwordRole && slices.Contains([]string{"latest", "workspace:*", "workspace:^", "workspace:~"}, value) {
		return true
	}
	value = strings.TrimPrefix(value, "workspace:")
	first := byteAt(value, 0)
	mayStartVersion := isOneOf(first, "^~<>=") || r != passwordRole && isOneOf(first, digits+"v")
	return mayStartVersion && strings.Contains(value, ".") && versionRange().MatchString(value)
}

// isSecretValue reports whether value, given to name, is a secret rather than a
// label, a reference or a template value.
func (r role) isSecretValue(name, value string) bool {
	if len(value) < 3 || isTemplateValue(value) || isReference(value) || r.isPackageVersion(value) {
		return false
	}
	seen := classesIn(value)
	if (letter | underscore | dash | blank).all(value) {
		if s := normalizeName(value); strings.HasSuffix(normalizeName(name), s) || slices.Contains(fillerWords, s) {
			return false
		}
	}
	isPath := isOneOf(value[0], "/~.") && strings.Contains(value, "/") && (seen&upper == 0 || seen&digit == 0)
	if r == passwordRole {
		if hasSuffix(name, "PWD", "pwd") && (value[0] == '/' || strings.HasPrefix(value[1:], `:\`)) {
			return false // a working directory
		}
		isSentence := seen&blank != 0 && seen&digit == 0 && (upper.contains(value[0]) || strings.Contains(value, "password"))
		return !isSentence && !isPath
	}
	if seen&blank != 0 || isPath || strings.Contains(value, "://") {
		return false
	}
	if r == tokenRole {
		if digit.contains(value[0]) && value[1] == '.' && strings.Trim(value, digits+".eE+-") == "" {
			return false // a floating-point number
		}
		mixed := seen&digit != 0 && seen&letter != 0 || len(value) >= 24 && seen&(letter|dot|underscore) == letter
		return len(value) >= 12 && mixed && !strings.HasPrefix(value, "0x")
	}
	return len(value) >= 6
}

var fillerWords = strings.Fields(`null nil none true false yes undefined string str int bool boolean bytes text any
	required optional hidden redacted masked empty unset missing invalid incorrect todo bearer basic`)

// isTemplateValue reports whether value names or hides a secret: ${TOKEN}, <token>, ****.
func isTemplateValue(value string) bool {
	first, last := value[0], value[len(value)-1]
	switch {
	case classesIn(value)&openingBracket != 0 && containsAny(value, placeholderPrefix, "${", "{{"):
		return true
	case strings.HasPrefix(value, "$("), strings.HasSuffix(value, "..."):
		return true
	case hidingByte.contains(first) && strings.Trim(value, "*xX.-_•…") == "":
		return true
	case first == '$':
		name := value[1:]
		return word.all(name) && (classesIn(name)&lower == 0 || classesIn(name)&digit == 0)
	case first == '%':
		return last == '%' || len(value) == 2 || value[1] == '(' || value[1] == 's'
	case first == '<', first == '{', first == '[':
		return isOneOf(last, ">}]") || (letter | underscore | dash).all(value[1:])
	case len(value) > 4 && strings.EqualFold(value[:4], "your"):
		return classesIn(value)&digit == 0
	}
	return (upper | underscore).all(value) && strings.Contains(value, "_")
}

// schemeLength returns the length of a leading "Bearer " or the like, or 0.
func schemeLength(value string) int {
	end := runEnd(value, 0, letter)
	if byteAt(value, end) == ' ' && isScheme(value[:end]) {
		return runEnd(value, end, blank)
	}
	return 0
}

func isScheme(name string) bool {
	return slices.ContainsFunc([]string{"bearer", "basic", "token", "apikey", "key", "bot", "negotiate", "ntlm", "oauth", "dpop"},
		func(scheme string) bool { return strings.EqualFold(scheme, name) })
}
