import * as z from 'zod';
import { isObject } from '../base/json.ts';
import type { Patch, PostRender } from '../chart/post-render/types.ts';
import { flag, freeForm, rule, text, textMap } from './fields.ts';

const pattern = (what: string) =>
  z.string().optional().describe(`${what}, as a regular expression that must match in full.`);

const target = z.strictObject({
  group: pattern('The API group'),
  version: pattern('The API version without its group'),
  kind: pattern('The kind'),
  name: pattern('The name'),
  namespace: pattern('The namespace'),
  labelSelector: z.string().optional().describe('A label selector, such as `app=web,tier in (front,edge)`.'),
  annotationSelector: z.string().optional().describe('A selector of the same form, on annotations.'),
});

const patch = z.strictObject({
  patch: z
    .custom<Patch['patch']>(
      (value) => typeof value === 'string' || isObject(value) || Array.isArray(value),
      'must be a strategic-merge patch (a map), a JSON patch (a list), or the YAML text of either',
    )
    .meta({
      ...freeForm,
      description: 'A strategic-merge patch (a map) or a JSON patch (a list), written in place or as YAML text.',
    }),
  target: target
    .optional()
    .describe('The objects to patch. Without it, a strategic-merge patch goes to the object that it names.'),
});

const image = z
  .strictObject({
    name: text.describe('The image as the chart names it, without tag or digest.'),
    newName: text.optional().describe('Replaces the name, registry included.'),
    newTag: text.optional().describe('Replaces the tag.'),
    digest: text.optional().describe('Pins the image to a digest such as `sha256:...`.'),
  })
  .check(
    rule((fields, complain) => {
      if ((fields.newName ?? fields.newTag ?? fields.digest) === undefined) complain('needs newName, newTag or digest');
    }),
  );

export const postRenderSettings = z.strictObject({
  patches: z.array(patch).optional().describe('Patches as kustomize takes them, applied in order.'),
  images: z.array(image).optional().describe('Container images to replace, in order.'),
  labels: textMap.optional().describe('Labels to set on every object. Selectors and pod templates are left alone.'),
  annotations: textMap.optional().describe('Annotations to set on every object. Pod templates are left alone.'),
  includeHooks: flag(true).describe("Change the chart's hooks too."),
}) satisfies z.ZodType<PostRender>;
