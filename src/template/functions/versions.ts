import { allocate, COST, spend } from '../../go/budget.ts';
import { fn, type FunctionTable, type GoFunction } from '../../go/function.ts';
import { compareVersions, formatVersion, parseConstraint, parseVersion, type Version } from '../../go/semver.ts';
import { int, Integer, Struct, type StructType, UINT64, type Value } from '../../go/value.ts';

class VersionValue extends Struct {
  readonly version: Version;

  constructor(type: StructType, version: Version) {
    allocate(2 * COST.collection);
    super(type, { ...version });
    this.version = version;
  }
}

function getter(read: (version: Version) => Value): GoFunction {
  return fn([], function (this: VersionValue) {
    return read(this.version);
  });
}

function comparison(read: (order: number) => Value): GoFunction {
  return fn(['*semver.Version'], function (this: VersionValue, other) {
    return read(compareVersions(this.version, (other as VersionValue).version));
  });
}

function changed(version: Version, changes: Partial<Version>): VersionValue {
  return new VersionValue(VERSION, parseVersion(formatVersion({ ...version, ...changes })));
}

function increment(changesOf: (version: Version) => Partial<Version>): GoFunction {
  return getter((version) => changed(version, { prerelease: '', metadata: '', ...changesOf(version) }));
}

function setter(part: 'prerelease' | 'metadata'): GoFunction {
  return fn(['string'], function (this: VersionValue, text) {
    if (text.includes('+')) throw new Error(`invalid ${part} string`);
    return changed(this.version, { [part]: text });
  });
}

const VERSION: StructType = {
  name: 'semver.Version',
  fields: [],
  marshalText: (value) => formatVersion((value as VersionValue).version),
  methods: {
    String: getter(formatVersion),
    Major: getter(({ major }) => new Integer(UINT64, major)),
    Minor: getter(({ minor }) => new Integer(UINT64, minor)),
    Patch: getter(({ patch }) => new Integer(UINT64, patch)),
    Prerelease: getter(({ prerelease }) => prerelease),
    Metadata: getter(({ metadata }) => metadata),
    IncMajor: increment(({ major }) => ({ major: major + 1n, minor: 0n, patch: 0n })),
    IncMinor: increment(({ minor }) => ({ minor: minor + 1n, patch: 0n })),
    IncPatch: increment(({ patch, prerelease }) => ({ patch: prerelease ? patch : patch + 1n })),
    SetPrerelease: setter('prerelease'),
    SetMetadata: setter('metadata'),
  },
};

/** What `semver` returns. Some methods belong to the pointer alone. */
const VERSION_POINTER: StructType = {
  ...VERSION,
  name: '*semver.Version',
  methods: {
    ...VERSION.methods,
    Original: getter(({ original }) => original),
    Compare: comparison(int),
    Equal: comparison((order) => order === 0),
    LessThan: comparison((order) => order < 0),
    LessThanEqual: comparison((order) => order <= 0),
    GreaterThan: comparison((order) => order > 0),
    GreaterThanEqual: comparison((order) => order >= 0),
  },
};

export const versionFunctions: FunctionTable = {
  semver: fn(['string'], (text) => {
    spend(10);
    return new VersionValue(VERSION_POINTER, parseVersion(text));
  }),
  semverCompare: fn(['string', 'string'], (range, text) => {
    spend(10 + range.length);
    return parseConstraint(range)(parseVersion(text));
  }),
};
