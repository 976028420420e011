// Records the tests that Jest, Vitest, Mocha and `node --test` run. `records.rs` describes what is written.
//
// Every Node process of a check loads this file, so it does little until a test runner starts.
'use strict';

const Module = require('module');
const path = require('path');
// Tests replace these with mocks.
const { openSync, writeSync, realpathSync } = require('fs');
const { stringify } = JSON;

const RECORDS = process.env.RUNNER_TEST_RECORDS;
const SHIMS = path.join(__dirname, 'bin');

let isRunning = false;

// One run of a test runner. While it lasts the hooks are off, since what a test starts is no test of the project.
class Session {
  constructor() {
    isRunning = true;
    const { RUNNER_TEST_RECORDS, PATH, NODE_OPTIONS } = process.env;
    this.environment = { RUNNER_TEST_RECORDS, PATH, NODE_OPTIONS };
    setVariables({
      RUNNER_TEST_RECORDS: undefined,
      PATH: PATH && PATH.split(':').filter((folder) => folder !== SHIMS).join(':'),
      NODE_OPTIONS: (NODE_OPTIONS || '').replace(/--require "[^"]*\/test-hooks\/\w+\/node\.cjs"/, '').trim() || undefined,
    });
    this.file = quietly(() => openSync(path.join(RECORDS, `node-${process.pid}-${Math.random()}`), 'a'));
  }

  write(record) {
    // Half of a surrogate pair is not valid in the reader's JSON.
    const wellFormed = (_, value) => (typeof value === 'string' ? Buffer.from(value).toString() : value);
    quietly(() => writeSync(this.file, `${stringify(record, wellFormed)}\n`));
  }

  add(file, titles, result, thrown) {
    const name = [file, titles.join(' > ')].filter(Boolean).join('::');
    this.write({ test: { name, file, result, thrown: thrown ? String(thrown).slice(0, 500) : undefined } });
  }

  end(isComplete) {
    if (isComplete) this.write('finished');
    setVariables(this.environment);
    isRunning = false;
  }
}

function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
}

// Nothing that goes wrong here may change a check's verdict.
function quietly(work) {
  try {
    return work();
  } catch (_) {
    return undefined;
  }
}

const describe = (error) => error && `${error.name}: ${error.message}`;

// Jest: `runCLI` gives all results at the end.

function recordJest(session, results) {
  for (const { testFilePath: file, testResults, testExecError } of results.testResults) {
    if (testExecError) session.add(file, [], testResults.length ? 'crashed' : 'not_loaded');
    for (const { ancestorTitles, title, status, failureMessages } of testResults) {
      const result = status === 'passed' || status === 'failed' ? status : 'skipped';
      session.add(file, [...ancestorTitles, title], result, (failureMessages || [])[0]);
    }
  }
  session.end(results.testResults.length >= results.numTotalTestSuites);
}

function wrapJest(core) {
  async function runCLI(options, ...rest) {
    if (isRunning || options.listTests || options.showConfig || options.clearCache) return core.runCLI(options, ...rest);
    const session = new Session();
    const answer = await core.runCLI(options, ...rest);
    quietly(() => recordJest(session, answer.results));
    return answer;
  }
  return Object.defineProperties({}, { ...Object.getOwnPropertyDescriptors(core), runCLI: { value: runCLI, enumerable: true } });
}

function watchJest() {
  const load = Module._load;
  const wrapped = new WeakMap();
  Module._load = function (request, ...rest) {
    const exported = load.call(this, request, ...rest);
    if (request !== '@jest/core' || !exported.runCLI) return exported;
    if (!wrapped.has(exported)) wrapped.set(exported, wrapJest(exported));
    return wrapped.get(exported);
  };
}

// Mocha: its runner emits `start`, and then an event for each test.

function recordMocha(runner) {
  const session = new Session();
  const add = (test, result, error) => quietly(() => session.add(test.file, test.titlePath(), result, describe(error)));
  runner.on('pass', (test) => add(test, 'passed'));
  runner.on('pending', (test) => add(test, 'skipped'));
  runner.on('fail', (test, error) => add(test, test.type === 'hook' ? 'crashed' : 'failed', error));
  runner.once('end', () => session.end(true));
}

function watchMocha() {
  const emitters = require('events').prototype;
  const { emit } = emitters;
  emitters.emit = function (type) {
    if (type === 'start' && !isRunning && this.suite && this.runSuite) {
      emitters.emit = emit;
      recordMocha(this);
    }
    return emit.apply(this, arguments);
  };
}

// Vitest: its `StateManager` holds all results. That class is not exported, so a line is added to its module.

function recordVitest(session, files) {
  let isComplete = true;
  function visit(file, task, titles) {
    const { state, errors = [] } = task.result || {};
    if (task.tasks) {
      const isEmpty = !task.tasks.length && task === file;
      if (errors.length) session.add(file.filepath, titles, isEmpty ? 'not_loaded' : 'crashed');
      task.tasks.forEach((inner) => visit(file, inner, [...titles, inner.name]));
    } else if (state === 'pass' || state === 'fail') {
      session.add(file.filepath, titles, state === 'pass' ? 'passed' : 'failed', describe(errors[0]));
    } else if ([task.mode, state].some((word) => word === 'skip' || word === 'todo')) {
      session.add(file.filepath, titles, 'skipped');
    } else {
      isComplete = false;
    }
  }
  files.forEach((file) => visit(file, file, file.projectName ? [`[${file.projectName}]`] : []));
  session.end(isComplete);
}

function watchVitest() {
  globalThis[Symbol.for('runner.vitest')] = (StateManager) => {
    const session = new Session();
    const states = new Set();
    for (const method of ['collectFiles', 'getFiles']) {
      const original = StateManager.prototype[method];
      StateManager.prototype[method] = function (...args) {
        states.add(this);
        return original.apply(this, args);
      };
    }
    process.on('exit', () => quietly(() => recordVitest(session, [...states].flatMap((state) => state.getFiles()))));
  };
  // This also runs in Node's loader thread, from its text, so it uses nothing from around it.
  function addLine(url, loaded) {
    const source = url.includes('/vitest/dist/') && loaded.source && Buffer.from(loaded.source).toString();
    if (!source || !/^class StateManager \{/m.test(source)) return loaded;
    return { ...loaded, source: `${source}\n;globalThis[Symbol.for('runner.vitest')]?.(StateManager);` };
  }
  if (Module.register) {
    const hook = `${addLine}; export const load = async (url, context, next) => addLine(url, await next(url, context));`;
    const { noDeprecation } = process;
    quietly(() => (process.noDeprecation = true));
    Module.register(`data:text/javascript,${encodeURIComponent(hook)}`);
    quietly(() => (process.noDeprecation = noDeprecation));
  }
}

function isVitest(program) {
  const runsNoTests = ['list', 'bench', 'init', '--version', '-v', '--help', '-h'].includes(process.argv[2]);
  return /\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/.test(program) && !runsNoTests;
}

// `node --test`: results pass through a stream of the class `TestsStream`, which emits each as an event.

function watchNodeTest() {
  let session = process.execArgv.includes('--test') ? new Session() : undefined;
  let followed;
  const titles = [];
  const filesWithTests = new Set();
  const filesWithFailedAssertions = new Set();

  function hear(type, { name, nesting, file: place, details = {}, skip, todo, message }) {
    const file = place && (place.startsWith('file:') ? require('url').fileURLToPath(place) : path.resolve(place));
    if (type === 'test:start') titles.splice(nesting, Infinity, name);
    if (type === 'test:stderr' && message.includes('AssertionError')) filesWithFailedAssertions.add(file);
    if (type === 'test:diagnostic' && !file && message.startsWith('duration_ms')) session.write('finished');
    if (type !== 'test:pass' && type !== 'test:fail') return;

    const { error = {} } = details;
    const isSkipped = [skip, todo].some((mark) => mark !== undefined && mark !== false);
    let result = isSkipped ? 'skipped' : type === 'test:pass' ? 'passed' : 'failed';
    if (nesting === 0 && path.resolve(name) === file) {
      // A file is a test of its own if it is a plain script, or if it failed outside any test.
      if (result === 'failed' && !filesWithFailedAssertions.has(file)) {
        result = filesWithTests.has(file) ? 'crashed' : 'not_loaded';
      }
      session.add(file, [], result);
    } else if (details.type !== 'suite' || isSkipped || (result === 'failed' && error.failureType !== 'subtestsFailed')) {
      filesWithTests.add(file);
      session.add(file, [...titles.slice(0, nesting), name], result, describe(error.cause));
    }
  }

  const streams = require('stream').Readable.prototype;
  function emit(type, data) {
    if (typeof type === 'string' && type.startsWith('test:') && this.constructor.name === 'TestsStream') {
      if (!session && !isRunning) session = new Session();
      followed = followed || this;
      if (session && this === followed) quietly(() => hear(type, data));
    }
    return Object.getPrototypeOf(streams).emit.apply(this, arguments);
  }
  Object.defineProperty(streams, 'emit', { value: emit, writable: true, configurable: true });
}

// A child of `node --test` reports to its parent, which is the one to listen to.
if (RECORDS && !process.env.NODE_TEST_CONTEXT) {
  quietly(() => {
    if (!require('worker_threads').isMainThread) return;
    const { PATH } = process.env;
    if (PATH && !PATH.split(':').includes(SHIMS)) process.env.PATH = `${SHIMS}:${PATH}`;
    const program = quietly(() => realpathSync(process.argv[1])) || '';
    watchJest();
    watchNodeTest();
    if (isVitest(program)) watchVitest();
    if (program.includes('/node_modules/mocha/')) watchMocha();
  });
}
