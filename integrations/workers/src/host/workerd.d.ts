// What the scripts here use of workerd, beyond the web's own interfaces.

declare class IdentityTransformStream extends TransformStream<Uint8Array, Uint8Array> {}
