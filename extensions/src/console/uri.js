// Resources' URI templates (RFC 6570), whose variables are all text.

const EXPRESSION = /\{([+#./;?&]?)([^}]*)\}/g;

/** @type {(list: string) => string[]} */
const namesIn = (list) => list.split(",").map((name) => name.replace(/[*:].*/, ""));

/**
 * @param {string} template
 * @returns {{ name: string, required: boolean }[]}
 */
export function variablesOf(template) {
  return [...template.matchAll(EXPRESSION)].flatMap(([, operator, list]) =>
    namesIn(list).map((name) => ({ name, required: !/[;?&]/.test(operator) })),
  );
}

/**
 * @param {string} template
 * @param {Record<string, unknown>} values
 * @returns {string}
 */
export function expand(template, values) {
  return template.replace(EXPRESSION, (_whole, /** @type {string} */ operator, /** @type {string} */ list) => {
    const encode = /[+#]/.test(operator) ? encodeURI : encodeURIComponent;
    const parts = namesIn(list)
      .filter((name) => Object.hasOwn(values, name))
      .map((name) => (/[;?&]/.test(operator) ? `${name}=` : "") + encode(String(values[name])));
    const separator = /[./;&]/.test(operator) ? operator : operator === "?" ? "&" : ",";
    return parts.length > 0 ? operator.replace("+", "") + parts.join(separator) : "";
  });
}

/**
 * Whether a URI is the template's: equal to it, or with the same text before the first variable.
 * @param {string} template
 * @param {string} uri
 * @returns {boolean}
 */
export function fits(template, uri) {
  const [start, ...rest] = template.split("{");
  return rest.length > 0 ? start !== "" && uri.startsWith(start) : uri === template;
}
