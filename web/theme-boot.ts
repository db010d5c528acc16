import { showTheme, storedTheme } from './theme.ts';

// A script of its own, run before the first paint, so that a dark page never flashes white.
showTheme(storedTheme());
