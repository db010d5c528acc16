import * as z from 'zod';
import { DavitError } from '../base/error.ts';
import { isObject } from '../base/json.ts';
import { compileImageOverride } from '../chart/post-render/images.ts';
import { compilePatch } from '../chart/post-render/patches.ts';
import type { Patch, PostRender } from '../chart/post-render/types.ts';
import { anyOf, flag, rule, text, textMap } from './fields.ts';

const pattern = (what: string) =>
  z.string().optional().describe(`${what}, as a regular expression that must match in full.`);

/** Finds what is wrong with an entry in itself now, while its file and line are known. */
function compiles<T>(compile: (entry: T) => unknown): z.core.$ZodCheck<T> {
  return z.superRefine<T>((entry, context) => {
    if (context.issues.length > 0) return;
    try {
      compile(entry);
    } catch (error) {
      if (!(error instanceof DavitError)) throw error;
      context.addIssue(`is not valid: ${error.message}`);
    }
  });
}

const target = () =>
  z.strictObject({
    group: pattern('The API group'),
    version: pattern('The API version without its group'),
    kind: pattern('The kind'),
    name: pattern('The name'),
    namespace: pattern('The namespace'),
    labelSelector: z.string().optional().describe('A label selector, such as `app=web,tier in (front,edge)`.'),
    annotationSelector: z.string().optional().describe('A selector of the same form, on annotations.'),
  });

const patch = () =>
  z.strictObject({
    patch: anyOf<Patch['patch']>(
      (value) => typeof value === 'string' || isObject(value) || Array.isArray(value),
      'a map, a list, or the YAML text of either',
    ).describe('A strategic-merge patch (a map) or a JSON patch (a list), written in place or as YAML text.'),
    target: target()
      .optional()
      .describe('The objects to patch. Without it, a strategic-merge patch goes to the object that it names.'),
  });

const image = () =>
  z
    .strictObject({
      name: text.describe('The image as the chart names it, without tag or digest.'),
      newName: text.optional().describe('Replaces the name, registry included.'),
      newTag: text.optional().describe('Replaces the tag.'),
      digest: text.optional().describe('Pins the image to a digest such as `sha256:...`.'),
    })
    .check(
      rule((fields, complain) => {
        if ((fields.newName ?? fields.newTag ?? fields.digest) === undefined)
          complain('needs newName, newTag or digest');
      }),
    );

export const postRenderSettings = () =>
  z.strictObject({
    patches: z
      .array(patch().check(compiles(compilePatch)))
      .optional()
      .describe('Patches as kustomize takes them, applied in order.'),
    images: z
      .array(image().check(compiles(compileImageOverride)))
      .optional()
      .describe('Container images to replace, in order.'),
    labels: textMap.optional().describe('Labels to set on every object. Selectors and pod templates are left alone.'),
    annotations: textMap.optional().describe('Annotations to set on every object. Pod templates are left alone.'),
    includeHooks: flag(true).describe("Change the chart's hooks too."),
  }) satisfies z.ZodType<PostRender>;
