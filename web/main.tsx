import { render } from 'preact';

render(<h1>Davit</h1>, document.getElementById('app')!);
