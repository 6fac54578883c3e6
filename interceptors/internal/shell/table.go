package shell

import "sync"

const (
	sshOptions    = "-BbcDEeIiLlmOPpQRSw= -J=host -W=host -F=hidden -o= "
	searchOptions = `-e=pattern --regexp=pattern -f=patternFile --file=patternFile -ABCm= --after-context= --before-context= --context=
		--max-count= -lcq=scan --files-with-matches=scan --files-without-match=scan --count=scan --quiet=scan --line-number --ignore-case
		--fixed-strings --word-regexp --invert-match --only-matching --with-filename --no-filename --null --text `
	grepOptions = searchOptions + `-rR=recurse --recursive=recurse --dereference-recursive=recurse -L=scan -dD= --directories=
		--include=read --exclude=text --exclude-dir=text --exclude-from=read --label=text --color --colour --extended-regexp --perl-regexp`
	copyOptions   = "-t=target --target-directory=target -T=merge --no-target-directory=merge -S=text --suffix=text "
	gitLogOptions = `--output=write -SG=text --grep=text --author=text --committer=text --since=text --until=text -n= -L=read`
)

// getPrograms returns the program table, keyed by programName. It is built on first use.
var getPrograms = sync.OnceValue(func() map[string]*program {
	forceAndRecursive := map[string]string{"--force": "-f", "--recursive": "-r", "-R": "-r"}
	gitOptions := parseOptions(`-C=dir -c=program --config-env=program --git-dir=program --work-tree= --namespace= --attr-source=
		-pPvh --paginate --no-pager --bare --no-replace-objects --no-optional-locks --literal-pathspecs --version --help`)
	nodeOptions := parseOptions("-yq --yes --no --quiet --silent --bun -p= --package= --workspace= --filter= -c=script --call=script -C=dir --dir=dir --cwd=dir")
	uvOptions := parseOptions(`-qv --quiet --frozen --locked --no-sync --isolated --no-project --all-extras -pw= --python= --with= --from= --spec=
		--extra= --group= --package= --project= --env-file= --directory=dir -m=program --module=program`)
	return indexByName(map[string]program{
		"echo basename dirname seq sleep expr tr yes true false kill whoami uname nproc id groups": {kind: prints},
		"sh bash dash ash ksh mksh zsh": {kind: isShell},
		"source .":                      {kind: sources},
		"fish csh tcsh pwsh powershell cmd parallel fc enable": {kind: isOpaque},
		"cd chdir pushd popd eval trap alias hash printf read mapfile readarray getopts unset wait test [ let export declare typeset local readonly": {kind: builtin},

		"command":              {kind: wraps, harmless: true, inShell: true, options: parseOptions("-p -vV=inspect")},
		"builtin":              {kind: wraps, harmless: true, inShell: true},
		"exec":                 {kind: wraps, harmless: true, options: parseOptions("-cl -a=program")},
		"nohup busybox noglob": {kind: wraps, harmless: true},
		"time":                 {kind: wraps, harmless: true, options: parseOptions("-plv --portability --verbose -f= --format=")},
		"nice":                 {kind: wraps, harmless: true, options: parseOptions("-0123456789 -n= --adjustment=")},
		"ionice":               {kind: wraps, harmless: true, options: parseOptions("-t -cn= --class= --classdata=")},
		"stdbuf":               {kind: wraps, harmless: true, options: parseOptions("-ioe= --input= --output= --error=")},
		"timeout gtimeout": {kind: wraps, harmless: true, skip: 1,
			options: parseOptions("-vfp --verbose --foreground --preserve-status -ks= --kill-after= --signal=")},
		"xargs": {kind: wraps, harmless: true, appends: true, options: parseOptions(`-0123456789loprtx --null --no-run-if-empty --verbose
		-a=input --arg-file=input -dELnPs= --delimiter= --max-args= --max-procs= --max-chars= -IJ=marker`)},
		"env": {kind: wraps, assigns: true,
			options: parseOptions("-0iv --null --ignore-environment -uP=program --unset=program -C=dir --chdir=dir -S=script --split-string=script")},
		"sudo doas": {kind: wraps, assigns: true, options: parseOptions(`-AbEHkKnPS --preserve-env --non-interactive --set-home --stdin
		-elvV=inspect -is=shell --login=shell --shell=shell -CghprtTuU= --user= --group= --prompt= -D=dir --chdir=dir`)},
		"su runuser":          {kind: wraps, skip: 1, options: parseOptions("-lmp --login -gGu= -s=program -c=script --command=script")},
		"pkexec":              {kind: wraps, options: parseOptions("--user=")},
		"setsid":              {kind: wraps, options: parseOptions("-cfw --fork --wait")},
		"caffeinate":          {kind: wraps, options: parseOptions("-dimsu -tw=")},
		"strace ltrace":       {kind: wraps, options: parseOptions("-cCfqrtTvxy -eopsu=")},
		"chroot taskset chrt": {kind: wraps, skip: 1, options: parseOptions("-abcfior --userspec= --groups=")},
		"flock":               {kind: wraps, skip: 1, options: parseOptions("-enosux --nonblock --shared --exclusive -wE= --timeout= -c=script --command=script")},
		"watch":               {kind: wraps, joins: true, options: parseOptions("-bcdegpt --differences --color -n= --interval=")},
		"find":                {kind: isFind, longFlags: true},

		"git": {kind: isGit, subcommands: true, options: gitOptions, synonyms: map[string]string{"--force": "-f", "--delete": "-d"},
			runs: newSet("exec-path upload-pack receive-pack exec extcmd open-files-in-pager config template")},
		"go":                     {subcommands: true, longFlags: true, runs: newSet("exec toolexec vettool")},
		"gh glab":                {subcommands: true, messages: newSet("--title --body --notes --description")},
		"terraform tofu openssl": {subcommands: true, longFlags: true},
		"cargo pip pip3 gem brew apt apt-get dnf yum systemctl hg svn dotnet pulumi": {subcommands: true},
		"docker podman":   {subcommands: true, files: &fileSyntax{options: "--tag=text --name=text --platform=text --network=text"}},
		"kubectl oc helm": {subcommands: true, files: &fileSyntax{options: "--namespace=setting --context=setting --selector=text"}},
		"aws gcloud az": {subcommands: true, files: &fileSyntax{
			options: "--region=setting --zone=setting --project=setting --profile=setting --subscription=setting --resource-group=setting --location=setting"}},
		"docker:build docker:buildx podman:build": {files: &fileSyntax{
			options: "-t=text --tag=text -f=read --file=read -o=unknown --target=text --label=text --name=text --platform=setting --network=text"}},
		"docker-compose podman-compose docker:compose podman:compose": {files: &fileSyntax{hasLeadingOptions: true,
			options: "-f=settingFile --file=settingFile -p=setting --project-name=setting --profile=setting --env-file=read"}},

		// Database clients. An operand is a connection string, a name or a command.
		"psql":                 {files: &fileSyntax{operands: usageText, options: "-c=unknown --command=unknown -f=read --file=read -oL=write --output=write --log-file=write -v=unknown --set=unknown --variable=unknown"}},
		"mongosh":              {files: &fileSyntax{first: usageText, operands: usageRead, options: "--eval=unknown -f=read --file=read"}},
		"redis-cli valkey-cli": {files: &fileSyntax{options: "-uhpan=text"}},

		"curl": {scheme: "http", hosts: everyOperand, options: parseOptions(`-AbcCdDeEFHmoPQrtTuUwXyYz= --header= --request= --output= --user=
		--data= --data-raw= --data-binary= --data-urlencode= --json= --form= --user-agent= --cookie= --cookie-jar= --referer=
		--max-time= --connect-timeout= --retry= --retry-delay= --max-redirs= --write-out= --upload-file= --output-dir=
		--cacert= --cert= --key= --dump-header= --range= --proto= --limit-rate= --oauth2-bearer=
		-x=host --url=host --proxy=host --preproxy=host --socks4=host --socks5=host --socks5-hostname=host
		-K=hidden --config=hidden --resolve=hidden --connect-to=hidden --unix-socket=hidden --expand-url=hidden`)},
		"wget": {scheme: "http", hosts: everyOperand, options: parseOptions(`-aABDIloOPQRtTUwXn= --output-document= --output-file= --header=
		--directory-prefix= --user-agent= --post-data= --post-file= --timeout= --tries= --user= --password=
		-ie=hidden --input-file=hidden --execute=hidden --config=hidden`)},
		"ssh mosh": {scheme: "ssh", hosts: firstOperand, options: parseOptions(sshOptions)},
		"sftp":     {scheme: "ssh", hosts: firstOperand, options: parseOptions("-BbciloPRsX= -J=host -F=hidden -DS=program")},
		"scp": {scheme: "ssh", hosts: remoteOperands, options: parseOptions("-ciloPX= -J=host -F=hidden -DS=program"),
			files: &fileSyntax{operands: usageRead, last: usageWrite, copyStyle: copiesRemotely, options: "-r=recurse -clPXJ= -iF=read -oDS=unknown"}},
		"rsync": {scheme: "ssh", hosts: remoteOperands,
			options: parseOptions("-f= --exclude= --include= --filter= --chown= -e=program --rsh=program"),
			files: &fileSyntax{operands: usageRead, last: usageWrite, copyStyle: copiesRemotely, options: `-ra=recurse --recursive=recurse --archive=recurse --exclude=text
--remove-source-files=modify -B= --chown= --chmod= -f=read --filter=read --include=read --exclude-from=read --files-from=read
-eT=unknown --rsh=unknown --log-file=write --backup-dir=write`}},
		"nc ncat netcat telnet ftp": {scheme: "tcp", hosts: firstOperand, options: parseOptions("-iIOpPqsTwX= -x=host --proxy=host -ce=program")},
		"ping ping6 traceroute dig nslookup host whois": {scheme: "ip", hosts: everyOperand, options: parseOptions("-ciImpstwW="),
			files: &fileSyntax{operands: usageList, options: "-fk=read"}},

		// Runners.
		"python pypy py": {runner: &runnerSyntax{isPython: true, options: parseOptions("-0123456789.bBdEiIOPqsSuvx -WX= -c=script -m=program")}},
		"npx pnpx bunx":  {runner: &runnerSyntax{options: nodeOptions}},
		"uvx":            {runner: &runnerSyntax{options: uvOptions}},
		"npm":            {subcommands: true, runner: &runnerSyntax{subcommands: "exec x", options: nodeOptions}},
		"pnpm yarn bun":  {subcommands: true, runner: &runnerSyntax{subcommands: "exec dlx x", options: nodeOptions, isImplicit: true}},
		"uv pipx":        {subcommands: true, runner: &runnerSyntax{subcommands: "run", options: uvOptions}},
		"poetry pipenv pdm hatch rye pixi coverage": {subcommands: true, runner: &runnerSyntax{subcommands: "run", options: parseOptions("-C=dir --directory=dir -m=program")}},
		"conda mamba micromamba":                    {subcommands: true, runner: &runnerSyntax{subcommands: "run", options: parseOptions("-np= --name= --prefix= --cwd=dir --no-capture-output")}},
		"bundle pyenv rbenv asdf composer":          {subcommands: true, runner: &runnerSyntax{subcommands: "exec"}},
		"corepack":                                  {runner: &runnerSyntax{}},

		// Programs that read metadata.
		"ls dir vdir": {files: &fileSyntax{operands: usageList, options: "--ignore=text --hide=text"}},
		"tree":        {files: &fileSyntax{operands: usageList, options: "-IP=text -L= -o=write --fromfile=read --hintro=read --houtro=read"}},
		"stat":        {files: &fileSyntax{operands: usageList, options: "-c=text --format=text --printf=text"}},
		"du wc":       {files: &fileSyntax{operands: usageList, options: "--exclude=text -X=read --exclude-from=read --files0-from=read"}},
		"file":        {files: &fileSyntax{operands: usageList, options: "-fm=read --files-from=read --magic-file=read"}},
		"df readlink realpath which whereis type lsattr getfacl lsof pwd ps pgrep pidof top shopt fg bg jobs": {files: &fileSyntax{operands: usageList}},
		"md5sum sha1sum sha256sum sha512sum shasum md5 cksum sum b2sum":                                       {files: &fileSyntax{operands: usageScan}},

		// Programs that read content.
		"cat tac":   {files: &fileSyntax{operands: usageRead, filterFlags: "u"}},
		"head tail": {files: &fileSyntax{operands: usageRead, options: "-nc= --lines= --bytes=", filterFlags: "nz0123456789"}},
		"nl od hexdump strings rev fold fmt expand column paste comm cmp more bat zcat bzcat xzcat": {files: &fileSyntax{operands: usageRead}},
		"cut":    {files: &fileSyntax{operands: usageRead, options: "-bcdf=text"}},
		"less":   {files: &fileSyntax{operands: usageRead, options: "-oO=write --log-file=write --LOG-FILE=write"}},
		"base64": {files: &fileSyntax{operands: usageRead, options: "-o=write --output=write"}},
		"date":   {files: &fileSyntax{operands: usageList, options: "-d= --date= -f=read --file=read"}},
		"uniq":   {files: &fileSyntax{operands: usageRead, last: usageWrite, options: "-fsw=", filterFlags: "diuz"}},
		"sort": {runs: newSet("compress-program"), files: &fileSyntax{operands: usageRead, filterFlags: "fhknrRtuVz",
			options: "-o=write --output=write -T=write --temporary-directory=write -ktS="}},
		"diff":                   {files: &fileSyntax{operands: usageRead, options: "-r=recurse --recursive=recurse -CU= -Ix=text --exclude=text -X=read"}},
		"grep egrep fgrep zgrep": {files: &fileSyntax{first: usageText, operands: usageRead, options: grepOptions, searches: true, filterFlags: "EeFGiPvwxzZ"}},
		"rg": {runs: newSet("pre hostname-bin"), files: &fileSyntax{first: usageText, operands: usageRead, effects: recurses, searches: true,
			options: searchOptions + `--files=noPattern -dEjMtT= --type= --type-not= --max-depth= --color= --sort= -r=text --replace=text
-g=read --glob=read --iglob=read --type-add=read --ignore-file=read --pre=unknown --hidden --no-ignore --no-heading --smart-case --json`}},
		"sed gsed": {files: &fileSyntax{first: usageCode, operands: usageRead,
			options: "-e=code --expression=code -f=patternFile --file=patternFile -iI=inPlace --in-place=inPlace --quiet --silent --regexp-extended"}},
		"awk gawk mawk nawk": {files: &fileSyntax{first: usageCode, operands: usageRead,
			options: "-F=text -v=unknown --assign=unknown -e=code --source=code -fE=patternFile --file=patternFile --exec=patternFile -i=modify --include=modify"}},
		"jq": {files: &fileSyntax{first: usageText, operands: usageRead, options: `-f=noPattern --from-file=noPattern --arg=namedText --argjson=namedText
--rawfile=namedFile --slurpfile=namedFile -L=read --indent= --raw-output --compact-output --slurp --sort-keys --exit-status --null-input --tab`}},

		// Programs that write.
		"rm":               {synonyms: forceAndRecursive, files: &fileSyntax{operands: usageWrite, keepsTilde: true, options: "-rR=recurse --recursive=recurse"}},
		"rmdir unlink tee": {files: &fileSyntax{operands: usageWrite, keepsTilde: true}},
		"gzip gunzip bzip2 bunzip2 xz unxz compress uncompress": {files: &fileSyntax{operands: usageModify,
			options: "-c=print --stdout=print --to-stdout=print -r=recurse --recursive=recurse -S=text --suffix=text --files=read --files0=read"}},
		"ln":                   {files: &fileSyntax{operands: usageModify, last: usageWrite, copyStyle: links, options: copyOptions}},
		"install":              {files: &fileSyntax{copyStyle: copiesLocally, options: copyOptions + "-gmo=text"}},
		"rename":               {files: &fileSyntax{operands: usageModify}},
		"mkdir mkfifo":         {files: &fileSyntax{operands: usageCreate, options: "-m=text --mode=text"}},
		"touch truncate shred": {files: &fileSyntax{operands: usageWrite, options: "-r= --reference= --date=text --size=text"}},
		"chmod chown chgrp": {synonyms: map[string]string{"--recursive": "-R"},
			files: &fileSyntax{operands: usageWrite, options: "-R=recurse --recursive=recurse --reference="}},
		"cp": {synonyms: forceAndRecursive, files: &fileSyntax{operands: usageRead, last: usageWrite, copyStyle: copiesLocally,
			options: copyOptions + "-rRa=recurse --recursive=recurse --archive=recurse -ls=modify --link=modify --symbolic-link=modify"}},
		"mv":  {files: &fileSyntax{operands: usageModify, last: usageWrite, effects: recurses, keepsTilde: true, copyStyle: moves, options: copyOptions}},
		"zip": {files: &fileSyntax{first: usageWrite, operands: usageRead, options: "-rR=recurse --recurse-paths=recurse -m=modify --move=modify -bnPt= -x=text -O=write --out=write"}},
		"tar gtar bsdtar": {runs: newSet("to-command use-compress-program checkpoint-action rsh-command info-script"),
			files: &fileSyntax{operands: usageRead, isArchiver: true, options: `-cru=recurse --create=recurse --append=recurse --update=recurse
-x=extract --extract=extract --get=extract --remove-files=modify -fgI=unknown --file=unknown -b= -TX=read --exclude=text -C=dir --directory=dir`}},

		// Git's subcommands. No program's name has a colon.
		"git:diff git:log git:show git:whatchanged git:shortlog git:rev-list":    {files: &fileSyntax{operands: usageRead, options: gitLogOptions}},
		"git:add git:blame git:annotate git:cat-file git:hash-object git:commit": {files: &fileSyntax{operands: usageRead}},
		"git:status git:ls-files git:ls-tree git:rev-parse":                      {files: &fileSyntax{operands: usageList}},
		"git:check-ignore git:branch git:switch":                                 {files: &fileSyntax{operands: usageText}},
		"git:grep":                                                               {files: &fileSyntax{first: usageText, operands: usageRead, options: searchOptions + "--cached --untracked"}},
		"git:rm git:clean":                                                       {files: &fileSyntax{operands: usageWrite, options: "-e=text --exclude=text --pathspec-from-file=read"}},
		"git:mv":                                                                 {files: &fileSyntax{copyStyle: moves}},
		"git:clone": {scheme: "ssh", hosts: remoteOperands,
			options: parseOptions("-bjo= --branch= --depth= --origin= --filter= --reference= -cu=program")},
		"git:remote git:submodule":                  {scheme: "ssh", hosts: remoteOperands, options: parseOptions("-bmt=")},
		"git:fetch git:pull git:push git:ls-remote": {scheme: "ssh", hosts: firstRemote, options: parseOptions("-josX= --depth= --push-option= --repo=host")},
	})
})
