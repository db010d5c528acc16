import * as z from 'zod';
import { anyMap, textMap } from '../../spec/fields.ts';
import { postRenderSettings } from '../../spec/post-render.ts';
import { optionsOf, type Place } from '../foreign-object.ts';

const { patches, images } = postRenderSettings().shape;

export const postRenderFields = {
  postRenderers: z
    .array(
      optionsOf({
        kustomize: optionsOf({ patches, images, patchesStrategicMerge: z.array(anyMap), patchesJson6902: patches }),
      }),
    )
    .optional(),
  postRenderStrategy: z.enum(['combined', 'separate', 'nohooks']).optional(),
  commonMetadata: optionsOf({ labels: textMap, annotations: textMap }),
};

type Settings = z.input<ReturnType<typeof postRenderSettings>>;

/** `isHelm3` is for the API versions whose controllers never post-rendered hooks. */
export function convertPostRenderers(
  { postRenderers = [], postRenderStrategy, commonMetadata }: z.output<z.ZodObject<typeof postRenderFields>>,
  place: Place,
  isHelm3: boolean,
): Settings | undefined {
  const all: Required<Pick<Settings, 'patches' | 'images'>> = { patches: [], images: [] };
  postRenderers.forEach((renderer, index) => {
    const { patchesStrategicMerge = [], patches = [], patchesJson6902 = [], images = [] } = renderer?.kustomize ?? {};
    // The order in which kustomize runs them.
    const own = [...patchesStrategicMerge.map((patch) => ({ patch })), ...patches, ...patchesJson6902];
    if (all.images.length > 0 && /\bimage\b/.test(JSON.stringify(own)))
      place.at('postRenderers', index).refuse('patches run before all images, so move those images after this entry');
    all.patches.push(...own.map(({ patch, ...target }) => ({ ...target, patch })));
    all.images.push(...images);
  });
  if (all.patches.length + all.images.length === 0 && !commonMetadata) return undefined;
  const includeHooks = postRenderStrategy ? postRenderStrategy !== 'nohooks' : !isHelm3;
  const filled = Object.entries(all).filter(([, list]) => list.length > 0);
  return { ...Object.fromEntries(filled), ...commonMetadata, includeHooks };
}
