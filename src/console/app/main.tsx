// Text from a trace enters the page only as JSX children and attributes, so it is never read as markup.
import { render } from "preact";
import { App } from "./shell/app.js";

render(<App />, document.body);
