#include "ops/annotations/targets.h"

#include <string.h>

const void *fl_node_value(const fl_node *node, const char *name)
{
    for (const fl_param *param = node->def->params; param && param->name; param++)
        if (strcmp(param->name, name) == 0)
            return (const char *)node->params + param->offset;
    return NULL;
}

const fl_targets *fl_node_targets(const fl_node *node)
{
    static const fl_targets none;
    const char *fill = node->def->role == FL_ROLE_OP ? fl_node_value(node, "mask_fill") : NULL;
    return fill ? (const void *)(fill - offsetof(fl_targets, mask_fill)) : &none;
}

int fl_targets_count(const fl_targets *targets)
{
    return targets->masks.count + targets->boxes.count + targets->box_labels.count +
           targets->instance_masks.count + targets->keypoints.count;
}

const char *fl_target_at(const fl_targets *targets, int number, fl_annotation *annotation)
{
    const fl_texts lists[FL_ANNOTATION_KINDS] = { [FL_MASK] = targets->masks,
                                                  [FL_BOXES] = targets->boxes,
                                                  [FL_BOX_LABELS] = targets->box_labels,
                                                  [FL_INSTANCE_MASKS] = targets->instance_masks,
                                                  [FL_KEYPOINTS] = targets->keypoints };
    fl_annotation_kind kind = FL_MASK;
    for (; kind < FL_KEYPOINTS && number >= lists[kind].count; kind++)
        number -= lists[kind].count;
    *annotation = (fl_annotation){
        .kind = kind,
        .boxes = kind > FL_BOXES && targets->boxes.count ? targets->boxes.values[0] : NULL,
        .fill = kind == FL_MASK ? targets->mask_fill : 0,
        .flip_pairs = kind == FL_KEYPOINTS ? targets->flip_pairs : (fl_ints){ 0 },
    };
    return lists[kind].values[number];
}
