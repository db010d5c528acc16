// Writes the library's declarations: those of src/index.ts, and what they refer to. The compiler alone would also
// declare everything that only the code uses.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

interface Statement {
  text: string;
  /** The name that it brings into its file. */
  name: string;
  isNeeded?: boolean;
}

/** The compiler starts each statement, or its comment, in the first column. An import is split into one for each name. */
function statementsIn(source: string): Statement[] {
  return source.split(/(?<!\*\/\n)^(?=(?:\/\*(?:[^*]|\*(?!\/))*\*\/\n)?[a-z])/m).flatMap((text) => {
    const [, start, names, module] = /^((?:import|export)(?: type)?) \{(.*)\} from (.*);/m.exec(text) ?? [];
    if (names === undefined) {
      const declared =
        /^(?:import (?:type )?\* as|(?:(?:export|declare|abstract) )*(?:const|class|function|interface|type)) (\w+)/m;
      return { text, name: declared.exec(text)?.[1] ?? '' };
    }
    return names.split(',').map((item) => ({
      text: `${start} {${item.trimEnd()} } from ${module};\n`,
      name: /\w*$/.exec(item.trim())?.[0] ?? '',
    }));
  });
}

const everything = mkdtempSync(join(tmpdir(), 'davit-types-'));
const files = new Map<string, Statement[]>();

function need(file: string, isWanted: (name: string) => boolean): void {
  const statements = files.get(file) ?? statementsIn(readFileSync(join(everything, file), 'utf8'));
  files.set(file, statements);
  for (const statement of statements) {
    if (statement.isNeeded || !isWanted(statement.name)) continue;
    statement.isNeeded = true;
    const code = statement.text.replace(/\/\*[^]*?\*\//g, '');
    const imports =
      /\{ (?:type )?(?<named>\w+).* from .(?<from>\..*)\.ts|import\(.(?<path>\.[^)]*)\.ts.\)\.(?<member>\w+)/g;
    for (const { groups = {} } of code.matchAll(imports)) {
      const module = join(dirname(file), `${groups.from ?? groups.path}.d.ts`);
      need(module, (name) => name === (groups.named ?? groups.member));
    }
    // The name of a field or a parameter refers to nothing.
    const words = new Set(code.replace(/(?<=[\n(,] *)(readonly )?\w+\??:| from '.*/g, '').match(/\w+/g));
    need(file, (name) => words.has(name));
  }
}

try {
  execFileSync('tsc', ['-p', 'tsconfig.build.json', '--outDir', everything], { stdio: 'inherit' });
  need('index.d.ts', () => true);
} finally {
  rmSync(everything, { recursive: true, force: true });
}
rmSync('dist/types', { recursive: true, force: true });
for (const [file, statements] of files) {
  const target = join('dist/types', file);
  mkdirSync(dirname(target), { recursive: true });
  writeFileSync(target, statements.flatMap(({ text, isNeeded }) => (isNeeded ? text : [])).join(''));
}
