import { render } from 'preact';
import { App } from './app.tsx';
import { adoptToken } from './data/client.ts';
import { reconnect } from './data/live.ts';
import './styles/tokens.css';
import './styles/base.css';
import './styles/shell.css';
import './styles/controls.css';
import './styles/surfaces.css';
import './styles/tables.css';
import './styles/code.css';
import './styles/graph.css';

adoptToken();
// An address that is pasted into an open tab changes only the fragment, and loads nothing.
addEventListener('hashchange', () => {
  if (adoptToken()) location.reload();
});
document.addEventListener('visibilitychange', reconnect);
reconnect();
render(<App />, document.getElementById('app')!);
