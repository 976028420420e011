# The build tools that `runner init` knows. To teach it another, add an entry; table.rs describes each key.
#
# A command is a list of rules, of which the first that fits is taken. A rule is plain text, or `run` with conditions:
#   file        one of these globs names a file in the folder
#   executable  this file may be executed
#   script      the manifest defines one of these scripts or targets, which becomes {script}
#   package     `setup` installs one of these packages
#   text        the manifest's text matches this regular expression
#   nothing_to_install  the project needs no package
# Of the entries for one language, a folder gets the first that fits, unless its CI runs only a later one.
# Every `setup` installs into the worktree or into a download cache, never into the user's environment.

- tool: cargo
  language: Rust
  manifests: [Cargo.toml]
  reader: cargo
  nested: built-together
  programs: [cargo]
  vars:
    scope: [{text: '(?m)^\[workspace[\].]', run: " --workspace"}]
  test: ["cargo test{scope}"]
  acceptance: [{text: '(?m)^\[package\]', run: cargo test --test acceptance}]
  usage: [cargo run *]
  build: ["cargo build{scope}"]
  typecheck: ["cargo check{scope}"]
  lint: ["cargo clippy{scope}"]
  start: [{file: [src/main.rs], run: cargo run}]
  ci: [{pattern: 'cargo test(?<arguments>( --?\S.*)?)', run: "cargo test{scope}{arguments}"}]
  commands: [cargo test *, cargo check *, cargo build *, cargo clippy *, cargo fmt *, cargo add *]
  test_paths: ["**/tests/**"]
  caches: [target]
  litter: [target]
  locks: [{file: [Cargo.lock], run: cargo update --workspace}]

- tool: go
  language: Go
  manifests: [go.mod]
  reader: go
  programs: [go, gotestsum, richgo]
  setup: [{file: [go.sum], run: go mod download}]
  inputs: ["**/go.{mod,sum}", go.work]
  test: [go test ./...]
  acceptance: ["go test ./{acceptance}/..."]
  usage: [go run *]
  build: [go build ./...]
  typecheck: [go vet ./...]
  start: [{file: [main.go], run: go run .}]
  ci: [{pattern: 'go test(?<arguments>( \S+)* \./\.\.\.( \S+)*)', run: "go test{arguments}"}]
  commands: [go test *, go build *, go vet *, go fmt *, go mod tidy, go get *]
  test_paths: ["**/*_test.go", "**/testdata/**"]
  locks: [{file: [go.sum], run: go mod tidy}]

- &node
  tool: pnpm
  language: JavaScript
  manifests: [package.json]
  when: [{text: '"packageManager"\s*:\s*"pnpm'}, {file: [pnpm-lock.yaml]}]
  reader: node
  nested: installed-together
  programs: [npm, npx, pnpm, yarn, bun, bunx, node, vitest, jest, mocha]
  vars: {exec: [pnpm exec]}
  inputs: ["**/package.json", "*lock*.{json,yaml}", "*.{lock,lockb}", npm-shrinkwrap.json, pnpm-workspace.yaml, ".{npm,yarn,pnpm}*", patches]
  builds_on_setup:
    files: ["**/package.json"]
    pattern: '"((pre|post)?(install|prepare)|prepublish)"\s*:\s*"[^"]*"|"file:|"injected"|"gypfile"'
    unless: ':\s*"((npx |pnpm )?(husky|simple-git-hooks|lefthook|patch-package|only-allow \w+)( install)?( \|\| true)?)"$'
  setup: [{file: [pnpm-lock.yaml], run: pnpm install --frozen-lockfile}, pnpm install --no-lockfile]
  test:
    # These two wait for changes unless they are told not to.
    - {text: '"test"\s*:\s*"ng test"', run: "{exec} ng test --watch=false"}
    - {text: '"test"\s*:\s*"(react-scripts|craco) test', run: "CI=true {tool} run test"}
    # `bun test` is bun's own test runner, so its script needs `run`.
    - {script: [test], file: [bun.lock, bun.lockb], run: "{tool} run test"}
    - {script: [test], run: "{tool} test"}
    - {script: ["test:ci", "test:run", "test:unit", "unit", "tests"], run: "{tool} run {script}"}
    - {package: [vitest], file: ["**/*.{test,spec}.*"], run: "{exec} vitest run"}
    - {package: [jest], file: ["**/*.{test,spec}.*"], run: "{exec} jest"}
  e2e: [{script: ["test:e2e", e2e], run: "{tool} run {script}"}]
  acceptance:
    - {package: [vitest], run: "{exec} vitest run {acceptance}"}
    - {package: [jest], run: "{exec} jest {acceptance}"}
    - {text: 'node [^"]*--test', run: "node --test {acceptance}/*.test.*"}
  usage: [node *]
  build: [{script: [build], run: "{tool} run build"}]
  typecheck:
    - {script: [typecheck, type-check, check-types, "check:types", "types:check", "test:types"], run: "{tool} run {script}"}
    - {package: [typescript], file: [tsconfig.json], run: "{exec} tsc --noEmit"}
  lint: [{script: [lint], run: "{tool} run lint"}]
  start: [{script: [dev, start], run: "{tool} run {script}"}]
  ci:
    - {pattern: '(npm|pnpm|yarn) (run )?(?<script>test)', run: "{tool} test"}
    - {pattern: '(npm run|pnpm( run)?|yarn( run)?|bun run) (?<script>([\w-]+:)*test([:-][\w:-]+)?)', run: "{tool} run {script}"}
  commands:
    - "{tool} install *"
    - "{tool} add *"
    - {package: [vitest], run: "{exec} vitest run *"}
    - {package: [jest], run: "{exec} jest *"}
    - {package: [mocha], run: "{exec} mocha *"}
    - {package: [ava], run: "{exec} ava *"}
    - {text: 'node [^"]*--test', run: node --test *}
    - {text: '"[^"]*bun test', run: bun test *}
    - {package: [typescript], run: "{exec} tsc *"}
    - {package: [eslint], run: "{exec} eslint *"}
    - {package: [prettier], run: "{exec} prettier *"}
  test_paths: ["test/**", "tests/**", "**/__tests__/**", "**/*.test.*", "**/*.spec.*"]
  litter: [node_modules]
  locks: [{file: [pnpm-lock.yaml], run: pnpm install --lockfile-only}]

- <<: *node
  tool: yarn
  when: [{text: '"packageManager"\s*:\s*"yarn'}, {file: [yarn.lock]}]
  vars: {exec: [yarn]}
  setup:
    - {file: [.yarnrc.yml], run: yarn install --immutable}
    - {file: [yarn.lock], run: yarn install --frozen-lockfile}
    - yarn install
  locks: [{file: [yarn.lock], run: yarn install}]

- <<: *node
  tool: bun
  when: [{text: '"packageManager"\s*:\s*"bun'}, {file: [bun.lock, bun.lockb]}]
  vars: {exec: [bunx]}
  setup: [{file: [bun.lock, bun.lockb], run: bun install --frozen-lockfile}, bun install --no-save]
  test:
    - {script: [test, "test:ci", "test:run", "test:unit"], run: "bun run {script}"}
    - {package: ["@types/bun", bun-types], file: ["**/*.test.*"], run: bun test}
  locks: [{file: [bun.lock], run: bun install --lockfile-only}]

- <<: *node
  tool: npm
  when: []
  vars: {exec: [npx]}
  setup: [{file: [package-lock.json, npm-shrinkwrap.json], run: npm ci}, npm install --no-package-lock]
  locks: [{file: [package-lock.json], run: npm install --package-lock-only}]

# python.rs works out {install}, the arguments that install the project and its test tools, {prepare}, what pip needs
# first, and {pytest}, which installs pytest where the tests need it and the project does not declare it.
- &python
  tool: uv
  language: Python
  manifests: [pyproject.toml, setup.py, setup.cfg, requirements.txt, Pipfile, pytest.ini]
  top_manifests: ["test*.py", "*_test.py", "{test,tests}/test*.py", "{test,tests}/*_test.py"]
  when: [{file: [uv.lock]}, {text: '(?m)^\[tool\.uv[\].]'}]
  reader: uv
  nested: installed-together
  programs: [uv, poetry, pipenv, python, python3, pytest, tox, nox, coverage]
  vars: {module: [uv run], python: [uv run python]}
  activate: uv run
  inputs: ["**/pyproject.toml", "**/setup.{py,cfg}", "**/*{requirements,constraints}*", "*.lock", "{uv,poetry}.toml", Pipfile, .python-version]
  builds_on_setup:
    files: ["**/pyproject.toml", "**/setup.py"]
    pattern: '(?i)maturin|scikit.build|meson|cython|mypyc|setuptools.rust|ext.modules|cffi_modules|cmdclass|build\.hooks\.custom|poetry\.build'
  setup: [{file: [uv.lock], run: "uv sync --locked{install}{pytest}"}, "uv sync{install}{pytest}"]
  test:
    - {package: [pytest], run: "{module} pytest"}
    - {package: [django], file: [manage.py], run: "{python} manage.py test"}
    - {file: ["tests/**/test*.py"], run: "{python} -m unittest discover -s tests"}
    - {file: ["test/**/test*.py"], run: "{python} -m unittest discover -s test"}
    - {file: ["**/test*.py"], run: "{python} -m unittest discover"}
  acceptance:
    - {package: [pytest], run: "{module} pytest {acceptance}"}
    - "{python} -m unittest discover -s {acceptance}"
  usage: ["{python} *"]
  typecheck:
    # These settings name the files to check.
    - {package: [mypy], text: '(?m)^\[tool\.mypy\](\s*\n[^\[\n].*)*?\s*\n(files|packages|modules)\b', run: "{module} mypy"}
    - {package: [mypy], file: [src], run: "{module} mypy src"}
    - {package: [mypy], run: "{module} mypy ."}
    - {package: [pyright], run: "{module} pyright"}
  lint: [{package: [ruff], run: "{module} ruff check"}, {package: [flake8], run: "{module} flake8 --extend-exclude=.venv"}]
  ci: [{pattern: '((uv|poetry|pipenv|pdm) run( --\S+)* )?(python3? -m )?pytest(?<arguments>( \S+)*)', run: "{module} pytest{arguments}"}]
  commands:
    - {package: [pytest], run: "{module} pytest *"}
    - {package: [mypy], run: "{module} mypy *"}
    - {package: [ruff], run: "{module} ruff *"}
    - {package: [black], run: "{module} black *"}
    - {file: [uv.lock], run: uv add *}
    - {file: [poetry.lock], run: poetry add *}
  test_paths: ["tests/**", "test/**", "**/test_*.py", "**/*_test.py", "**/conftest.py"]
  litter: [__pycache__]
  locks: [{file: [uv.lock], run: uv lock}]

- <<: *python
  tool: poetry
  when: [{file: [poetry.lock]}, {text: '(?m)^\[tool\.poetry[\].]'}]
  reader: poetry
  vars: {module: [poetry run], python: [poetry run python]}
  activate: poetry run
  setup: ["poetry install{install}{pytest}"]
  locks: [{file: [poetry.lock], run: poetry lock}]

# `-B` writes no bytecode, which a run might commit, and which goes stale unseen if a file is edited within a second.
- &pip
  <<: *python
  tool: pipenv
  when: [{file: [Pipfile]}]
  reader: pipenv
  vars: {module: ["{path}.venv/bin/python -B -m"], python: ["{path}.venv/bin/python -B"]}
  activate: PATH="$PWD/.venv/bin:$PATH"
  setup:
    - {file: [Pipfile.lock], run: "PIPENV_VENV_IN_PROJECT=1 PIPENV_IGNORE_VIRTUALENVS=1 pipenv sync --dev{pytest}"}
    - "PIPENV_VENV_IN_PROJECT=1 PIPENV_IGNORE_VIRTUALENVS=1 pipenv install --dev --skip-lock{pytest}"
  litter: []
  locks: [{file: [Pipfile.lock], run: pipenv lock}]

# A project that needs no package gets no environment.
- <<: *pip
  tool: python
  when: [{nothing_to_install: true}]
  reader: pip
  vars: {module: ["{path}python3 -B -m"], python: ["{path}python3 -B"]}
  activate: null
  setup: []
  locks: []

- <<: *pip
  tool: pip
  when: []
  reader: pip
  setup: ["python3 -m venv .venv && echo '*' > .venv/.gitignore{prepare} && .venv/bin/python -m pip install -q{install}"]
  locks: []

- tool: maven
  language: Java
  manifests: [pom.xml]
  reader: maven
  nested: built-together
  programs: [mvn, mvnw]
  vars:
    mvn: [{executable: mvnw, run: ./mvnw}, {file: [mvnw], run: sh mvnw}, mvn]
  test: ["{mvn} test -B"]
  test_member: ["{mvn} test -B -pl {member} -am"]
  build: ["{mvn} compile -B"]
  ci: [{pattern: '(mvn|\./mvnw)( \S+)* (verify|install)( \S+)*', run: "{mvn} verify -B"}]
  commands: ["{mvn} test *", "{mvn} compile *", "{mvn} test-compile *"]
  test_paths: ["**/src/test/**"]
  litter: [target]

# A daemon would outlive its step, and serve another worktree with the rights of the first.
- tool: gradle
  language: Java
  manifests: [build.gradle.kts, build.gradle, settings.gradle.kts, settings.gradle]
  nested: built-together
  own_build: [settings.gradle.kts, settings.gradle]
  programs: [gradle, gradlew]
  vars:
    gradle: [{executable: gradlew, run: ./gradlew}, {file: [gradlew], run: sh gradlew}, gradle]
  test: [{text: multiplatform, run: "{gradle} check --no-daemon"}, "{gradle} test --no-daemon"]
  test_member: ["{gradle} test --no-daemon -p {member}"]
  build: ["{gradle} assemble --no-daemon"]
  ci: [{pattern: '(gradle|\./gradlew)( \S+)* (build|check)( \S+)*', run: "{gradle} check --no-daemon"}]
  commands: ["{gradle} test *", "{gradle} assemble *", "{gradle} testClasses *"]
  test_paths: ["**/src/test/**", "**/src/*Test/**"]
  litter: [build, .gradle]

- &dotnet
  tool: dotnet
  language: .NET
  manifests: ["*.slnx", "*.sln"]
  nested: built-together
  programs: [dotnet]
  setup: ["dotnet restore {manifest}"]
  test: ["dotnet test {manifest}"]
  build: ["dotnet build {manifest}"]
  commands: [dotnet test *, dotnet build *, dotnet restore *, dotnet format *, dotnet add *]
  test_paths: ["test/**", "tests/**", "**/*Tests/**", "**/*.Test/**"]
  litter: [bin, obj]

- <<: *dotnet
  manifests: ["*.csproj", "*.fsproj", "*.vbproj"]
  in_test_folders: true
  test: [{text: '(?i)Microsoft\.NET\.Test\.Sdk|xunit|nunit|mstest|tunit', run: "dotnet test {manifest}"}]

- tool: bundler
  language: Ruby
  manifests: [Gemfile]
  reader: ruby
  programs: [bundle, rake, rspec, rails, ruby]
  activate: bundle exec
  setup: ["bundle config set --local path vendor/bundle && bundle install && echo '*' > vendor/bundle/.gitignore"]
  inputs: ["Gemfile*", "**/*.gemspec", "**/version.rb", .ruby-version]
  test:
    - {file: [.rspec, "spec/**/*_spec.rb"], package: [rspec, rspec-core, rspec-rails], run: bundle exec rspec}
    - {file: [bin/rails], run: bundle exec rails test}
    - {file: [Rakefile], script: [test, spec], run: "bundle exec rake {script}"}
    - {file: [Rakefile], package: [rails], run: bundle exec rails test}
    - {file: [.rspec], run: bundle exec rspec}
    - {file: ["test/**/*.rb"], script: [default], run: bundle exec rake}
  lint: [{package: [standard], run: bundle exec standardrb}, {package: [rubocop], run: bundle exec rubocop}]
  ci: [{pattern: '(bundle exec |bin/)(?<arguments>rspec( \S+)*|rake (test|spec)|rails test)', run: "bundle exec {arguments}"}]
  commands:
    - bundle install
    - bundle add *
    - {package: [rspec, rspec-core, rspec-rails], run: bundle exec rspec *}
    - {package: [rails], run: bundle exec rails test *}
    - {file: ["test/**/*.rb"], run: bundle exec ruby -Itest *}
  test_paths: ["test/**", "spec/**"]
  locks: [{file: [Gemfile.lock], run: bundle lock}]

- tool: composer
  language: PHP
  manifests: [composer.json]
  reader: composer
  programs: [composer, php, phpunit, pest]
  setup:
    - package: [laravel/framework]
      file: [.env.example]
      run: composer install --no-interaction && if [ ! -f .env ]; then cp .env.example .env && php artisan key:generate; fi
    - composer install --no-interaction
  test:
    - {script: [test, tests, phpunit], run: "composer {script}"}
    - {package: [pestphp/pest], run: vendor/bin/pest}
    - {package: [phpunit/phpunit], run: vendor/bin/phpunit}
    - {package: [symfony/phpunit-bridge], run: vendor/bin/simple-phpunit}
  typecheck: [{package: [phpstan/phpstan, larastan/larastan], run: vendor/bin/phpstan analyse}]
  lint: [{script: [lint], run: composer lint}]
  ci:
    - {pattern: '(\./)?vendor/bin/(?<arguments>(phpunit|pest)( \S+)*)', run: "vendor/bin/{arguments}"}
    - {pattern: 'php artisan test(?<arguments>( \S+)*)', run: "php artisan test{arguments}"}
  commands:
    - composer require *
    - composer dump-autoload
    - {package: [pestphp/pest], run: vendor/bin/pest *}
    - {package: [phpunit/phpunit], run: vendor/bin/phpunit *}
    - {file: [artisan], run: php artisan test *}
  test_paths: ["tests/**", "**/*Test.php"]
  litter: [vendor]
  locks: [{file: [composer.lock], run: composer update --lock}]

- tool: mix
  language: Elixir
  manifests: [mix.exs]
  reader: mix
  nested: built-together
  programs: [mix]
  setup: [mix local.hex --force --if-missing && mix local.rebar --force --if-missing && mix deps.get]
  inputs: ["**/mix.{exs,lock}"]
  test: [mix test]
  build: [mix compile]
  ci: [{pattern: 'mix test(?<arguments>( --\S.*)?)', run: "mix test{arguments}"}]
  commands: [mix test *, mix compile *, mix format *, mix deps.get]
  test_paths: ["**/test/**"]
  litter: [_build, deps]
  locks: [{file: [mix.lock], run: mix deps.get}]

# {options} switches on the options that build the tests.
- tool: cmake
  language: C and C++
  manifests: [CMakeLists.txt]
  when: [{text: '(?im)^\s*project\s*\('}]
  reader: cmake
  nested: built-together
  programs: [cmake, ctest]
  setup: ["cmake -S . -B cmake-build{options} && echo '*' > cmake-build/.gitignore"]
  test:
    - text: '(?i)enable_testing\s*\(|include\s*\(\s*CTest'
      run: cmake --build cmake-build && ctest --test-dir cmake-build --output-on-failure --no-tests=error
  build: [cmake --build cmake-build]
  commands: [cmake --build *, ctest *]
  test_paths: ["test/**", "tests/**"]

# Task runners have no language. `install` is no set-up: by convention it installs the program on the machine.
- &tasks
  tool: just
  manifests: [justfile, Justfile, .justfile]
  reader: tasks
  programs: [just]
  setup: [{script: [setup, deps, bootstrap], run: "{tool} {script}"}]
  test: [{script: [test, check, tests], run: "{tool} {script}"}]
  e2e: [{script: [e2e, test-e2e], run: "{tool} {script}"}]
  build: [{script: [build, all], run: "{tool} {script}"}]
  typecheck: [{script: [typecheck], run: "{tool} {script}"}]
  lint: [{script: [lint], run: "{tool} {script}"}]
  start: [{script: [run, dev, serve], run: "{tool} {script}"}]
  ci: [{pattern: '(make|just) (?<script>tests?|check|test-unit|unit-tests?|test-ci|ci)', run: "{tool} {script}"}]
  test_paths: ["test/**", "tests/**"]

- <<: *tasks
  tool: make
  manifests: [GNUmakefile, makefile, Makefile]
  programs: [make]

# These have no commands of their own. Their part is checked as its CI does, or else `init` says that it is left out.
- &other
  tool: swift
  language: Swift
  manifests: [Package.swift]
  programs: [swift]
  ci: [{pattern: '(?<arguments>(swift|sbt|dart|flutter|deno|zig build|cabal|stack|lein) test( \S+)*)', run: "{arguments}"}]
- {<<: *other, tool: sbt, language: Scala, manifests: [build.sbt], nested: built-together, programs: [sbt]}
- {<<: *other, tool: dart, language: Dart, manifests: [pubspec.yaml], programs: [dart, flutter]}
- {<<: *other, tool: deno, language: JavaScript, manifests: [deno.json, deno.jsonc], programs: [deno]}
- {<<: *other, tool: zig, language: Zig, manifests: [build.zig], programs: [zig]}
- {<<: *other, tool: cabal, language: Haskell, manifests: ["*.cabal", stack.yaml], programs: [cabal, stack]}
- {<<: *other, tool: lein, language: Clojure, manifests: [project.clj, deps.edn], programs: [lein, clojure]}
- {tool: meson, language: C and C++, manifests: [meson.build], nested: built-together, programs: [meson]}
