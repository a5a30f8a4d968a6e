#!POPCORN leaderboard grayscale_v2
#!POPCORN gpu H100
import torch


def channels(image):
    planes = image.permute(2, 0, 1)
    return planes[0], planes[1], planes[2]


def custom_kernel(data):
    image, output = data
    red, green, blue = channels(image)
    gray = 0.2989 * red + 0.5870 * green
    gray = torch.add(gray, blue, alpha=0.1140)
    output.copy_(gray)
    return output
